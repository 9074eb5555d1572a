package eks

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/muster/muster/shared/fleet"
	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/resource"
)

type spec struct {
	Connections         []string          `json:"connections,omitempty" oneOrMore:"true" doc:"The AWS connections whose clusters are covered; * matches any text. Default: the document's own."`
	MatchTags           resource.Selector `json:"matchTags,omitempty" selector:"true" doc:"The tags that a cluster must all have, each with a value or a list of alternatives. Default: every cluster matches."`
	LabelsFromTags      []string          `json:"labelsFromTags,omitempty" doc:"The tags that become labels of the registrations."`
	ArgoCD              *argoCDBlock      `json:"argocd,omitempty" switch:"true" doc:"Keep an argocd.Cluster for each cluster."`
	Rancher             *rancherBlock     `json:"rancher,omitempty" switch:"true" doc:"Keep a rancher.Cluster for each cluster."`
	AdoptExisting       bool              `json:"adoptExisting,omitempty" doc:"Take over registrations that were made by hand."`
	MaxRemovals         *int              `json:"maxRemovals,omitempty" doc:"How many clusters may leave in one sweep. Default: 10."`
	CreateAccessEntries *bool             `json:"createAccessEntries,omitempty" doc:"Make the access entries that are missing. Default: true."`
	EnableAccessEntries *bool             `json:"enableAccessEntries,omitempty" doc:"Move clusters in CONFIG_MAP mode to API_AND_CONFIG_MAP, which EKS cannot undo. Default: as createAccessEntries."`
}

type argoCDBlock struct {
	fleet.ArgoCD
	RoleARN string `json:"roleArn,omitempty" doc:"A pattern for the role that Argo CD assumes, such as arn:aws:iam::{account}:role/argocd. Default: Muster makes a service account."`
}

type rancherBlock struct {
	Connection string `json:"connection,omitempty" doc:"The Rancher connection. Default: default."`
	fleet.Naming
}

type outputs struct {
	ID       string `json:"id" doc:"The enrollment's name."`
	Clusters int    `json:"clusters" doc:"How many clusters have a registration that the enrollment owns."`
	Kept     int    `json:"kept" doc:"How many of those no longer match."`
	// UnreachableConnections is never null, so that Fn::GetAtt finds it.
	UnreachableConnections []string `json:"unreachableConnections" doc:"The AWS connections whose clusters could not all be read."`
}

func (s spec) connections(own string) []string {
	if len(s.Connections) == 0 {
		return []string{own}
	}
	return s.Connections
}

// covers reports whether one of some names or patterns stands for a connection.
func covers(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // check lets only * through
		return matched
	})
}

func (s spec) enablesAccessEntries() bool {
	return *cmp.Or(s.EnableAccessEntries, s.CreateAccessEntries, new(true))
}

var (
	// These are the ways in which people spell the account of a role.
	accountPlaceholder = regexp.MustCompile(`\$?\{(?i:account(_?id)?)\}|:\*:`)
	roleARN            = regexp.MustCompile(`^arn:[a-z-]+:iam::\d{12}:role/[\w+=,.@/-]+$`)
)

func (b argoCDBlock) rolePattern() string {
	return accountPlaceholder.ReplaceAllStringFunc(b.RoleARN, func(written string) string {
		if written == ":*:" {
			return ":{account}:"
		}
		return "{account}"
	})
}

func (s spec) labels(tags map[string]string) map[string]string {
	labels := map[string]string{}
	for _, tag := range s.LabelsFromTags {
		if value, ok := tags[tag]; ok {
			labels[labelKey(tag)] = fleet.LabelText(value)
		}
	}
	return labels
}

func labelKey(tag string) string {
	if len(validation.IsQualifiedName(tag)) == 0 {
		return tag
	}
	return fleet.LabelText(tag)
}

func check(doc resource.Document) error {
	var s spec
	if err := json.Unmarshal(doc.Spec, &s); err != nil {
		return err
	}
	problems := append(fleet.CheckEnvelope(doc, s.MaxRemovals), s.MatchTags.Check("spec.matchTags")...)
	refuse := func(when bool, field, cause string) {
		if when {
			problems = append(problems, resource.Problem{Field: field, Cause: cause})
		}
	}
	refuse(s.ArgoCD == nil && s.Rancher == nil, "spec", "give argocd, rancher or both; {} takes the default connection")
	refuse(s.Connections != nil && len(s.Connections) == 0, "spec.connections", "name at least one AWS connection, or leave the list out")
	refuse(s.enablesAccessEntries() && s.CreateAccessEntries != nil && !*s.CreateAccessEntries,
		"spec.enableAccessEntries", "is of no use while createAccessEntries is false; remove one of them")
	available := fleet.Placeholders()
	if s.Rancher != nil {
		// Rancher gives a cluster its id only once it has been told of it.
		_, wrong := s.Rancher.Sample("spec.rancher", slices.DeleteFunc(fleet.Placeholders(), func(name string) bool { return name == fleet.RancherID }))
		problems = append(problems, wrong...)
	} else {
		available = slices.DeleteFunc(available, func(name string) bool { return name == fleet.RancherID })
	}
	if b := s.ArgoCD; b != nil {
		problems = append(problems, b.Check(available, kube.Access{EKS: &kube.EKSAccess{ClusterName: "x"}})...)
		role, err := fleet.Sample(b.rolePattern(), available)
		refuse(err != nil, "spec.argocd.roleArn", fmt.Sprint(err))
		refuse(err == nil && b.RoleARN != "" && !roleARN.MatchString(role),
			"spec.argocd.roleArn", "give a role's ARN with {account} for the account id, such as arn:aws:iam::{account}:role/argocd")
		refuse(b.RoleARN != "" && b.RotateAfterDays != nil, "spec.argocd.rotateAfterDays", "is of no use with roleArn, as Argo CD then gets no token; remove one of them")
	}
	for i, name := range s.Connections {
		refuse(name == "" || strings.ContainsAny(name, `?[\`), fmt.Sprintf("spec.connections[%d]", i), "name an AWS connection, or a pattern in which * is any text")
	}
	tagOf := map[string]string{}
	for i, tag := range s.LabelsFromTags {
		field, key := fmt.Sprintf("spec.labelsFromTags[%d]", i), labelKey(tag)
		refuse(key == "", field, fmt.Sprintf("the tag %q has no letter or digit that a label could take", tag))
		refuse(key != "" && cmp.Or(tagOf[key], tag) != tag, field, fmt.Sprintf("the tags %q and %q would both become the label %s; keep one", tagOf[key], tag, key))
		tagOf[key] = tag
	}
	return problems.Err()
}
