package eks

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/muster/muster/shared/resource"
)

const defaultMaxRemovals = 10

type spec struct {
	Connections         []string          `json:"connections,omitempty" doc:"The AWS connections whose clusters are covered. Default: the document's own."`
	MatchTags           map[string]string `json:"matchTags,omitempty" selector:"true" doc:"The tags that a cluster must all have. Default: every cluster matches."`
	LabelsFromTags      []string          `json:"labelsFromTags,omitempty" doc:"The tags that become labels of the registrations."`
	ArgoCD              *argoCDBlock      `json:"argocd,omitempty" switch:"true" doc:"Keep an argocd.Cluster for each cluster."`
	Rancher             *rancherBlock     `json:"rancher,omitempty" switch:"true" doc:"Keep a rancher.Cluster for each cluster."`
	AdoptExisting       bool              `json:"adoptExisting,omitempty" doc:"Take over registrations that were made by hand."`
	MaxRemovals         *int              `json:"maxRemovals,omitempty" doc:"How many clusters may leave in one sweep. Default: 10."`
	CreateAccessEntries *bool             `json:"createAccessEntries,omitempty" doc:"Make the access entries that are missing. Default: true."`
	EnableAccessEntries *bool             `json:"enableAccessEntries,omitempty" doc:"Move clusters in CONFIG_MAP mode to API_AND_CONFIG_MAP, which EKS cannot undo. Default: as createAccessEntries."`
}

type argoCDBlock struct {
	Connection string `json:"connection,omitempty" doc:"The Argo CD connection. Default: default."`
	Project    string `json:"project,omitempty" doc:"The project that the clusters belong to."`
	RoleARN    string `json:"roleArn,omitempty" doc:"The role that Argo CD assumes, with {account} for each cluster's account id. Default: Muster makes a service account."`
}

type rancherBlock struct {
	Connection string `json:"connection,omitempty" doc:"The Rancher connection. Default: default."`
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

func (s spec) matches(tags map[string]string) bool {
	for key, want := range s.MatchTags {
		if have, ok := tags[key]; !ok || have != want {
			return false
		}
	}
	return true
}

func (s spec) maxRemovals() int { return *cmp.Or(s.MaxRemovals, new(defaultMaxRemovals)) }

func (s spec) enablesAccessEntries() bool {
	return *cmp.Or(s.EnableAccessEntries, s.CreateAccessEntries, new(true))
}

var (
	accountPlaceholder = regexp.MustCompile(`\$?\{(?i:account(_?id)?)\}|\*`)
	roleARN            = regexp.MustCompile(`^arn:[a-z-]+:iam::\d{12}:role/[\w+=,.@/-]+$`)
	notInLabel         = regexp.MustCompile(`[^A-Za-z0-9._-]+`)
)

func (b argoCDBlock) roleIn(account string) string {
	return accountPlaceholder.ReplaceAllLiteralString(b.RoleARN, account)
}

func (s spec) labels(tags map[string]string) map[string]string {
	labels := map[string]string{}
	for _, tag := range s.LabelsFromTags {
		if value, ok := tags[tag]; ok {
			labels[labelKey(tag)] = labelText(value)
		}
	}
	return labels
}

func labelKey(tag string) string {
	if len(validation.IsQualifiedName(tag)) == 0 {
		return tag
	}
	return labelText(tag)
}

// labelText fits a tag's text into a label, which takes far less. Otherwise one
// tag such as "Data Platform" would keep a cluster from being registered.
func labelText(text string) string {
	text = strings.Trim(notInLabel.ReplaceAllString(text, "-"), "._-")
	return strings.Trim(text[:min(len(text), validation.LabelValueMaxLength)], "._-")
}

func check(doc resource.Document) error {
	var s spec
	if err := json.Unmarshal(doc.Spec, &s); err != nil {
		return err
	}
	var problems resource.Problems
	refuse := func(when bool, field, cause string) {
		if when {
			problems = append(problems, resource.Problem{Field: field, Cause: cause})
		}
	}
	refuse(doc.Import != "", "import", "an enrollment exists only in Muster; to take over registrations, set spec.adoptExisting")
	refuse(doc.ReadOnly, "readOnly", "an enrollment exists only in Muster, so there is none to look up")
	refuse(s.ArgoCD == nil && s.Rancher == nil, "spec", "give argocd, rancher or both; {} takes the default connection")
	refuse(s.Connections != nil && len(s.Connections) == 0, "spec.connections", "name at least one AWS connection, or leave the list out")
	refuse(s.maxRemovals() < 0, "spec.maxRemovals", "give 0 or more")
	refuse(s.enablesAccessEntries() && s.CreateAccessEntries != nil && !*s.CreateAccessEntries,
		"spec.enableAccessEntries", "is of no use while createAccessEntries is false; remove one of them")
	if b := s.ArgoCD; b != nil && b.RoleARN != "" {
		_, name, _ := strings.Cut(b.RoleARN, ":role/")
		refuse(!roleARN.MatchString(b.roleIn("123456789012")) || strings.Contains(name, "*"),
			"spec.argocd.roleArn", "give a role's ARN with {account} for the account id, such as arn:aws:iam::{account}:role/argocd")
	}
	if b := s.ArgoCD; b != nil && b.Project != "" {
		refuse(len(validation.IsDNS1123Subdomain(b.Project)) > 0, "spec.argocd.project", "give a project's name: lower-case letters, digits, dashes and dots")
	}
	for i, name := range s.Connections {
		refuse(name == "", fmt.Sprintf("spec.connections[%d]", i), "name an AWS connection")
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
