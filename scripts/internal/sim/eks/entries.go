package eks

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/muster/muster/scripts/internal/sim/kube"
)

const (
	policyPrefix = "arn:aws:eks::aws:cluster-access-policy/"
	adminPolicy  = policyPrefix + "AmazonEKSClusterAdminPolicy"
)

var iamPrincipal = regexp.MustCompile(`^arn:aws:iam::(\d{12}):(role|user|root)(?:(?:/.+)?/([\w+=,.@-]+))?$`)

type accessEntry struct {
	ClusterName string            `json:"clusterName"`
	Principal   string            `json:"principalArn"`
	Groups      []string          `json:"kubernetesGroups"`
	ARN         string            `json:"accessEntryArn"`
	CreatedAt   float64           `json:"createdAt"`
	Tags        map[string]string `json:"tags"`
	Type        string            `json:"type"`

	policies map[string]association
	// user is what the cluster has been told so far: nil at first.
	user *kube.User
}

type association struct {
	Policy string `json:"policyArn"`
	Scope  struct {
		Type       string   `json:"type"`
		Namespaces []string `json:"namespaces"`
	} `json:"accessScope"`
}

type entryReply struct {
	Entry *accessEntry `json:"accessEntry"`
}

// publish tells the cluster of the entry. Of the access policies, only the
// cluster administrator's grants anything here.
func (e *accessEntry) publish() {
	scope := e.policies[adminPolicy].Scope
	e.user = &kube.User{Name: e.Principal, Groups: e.Groups, AdminOf: scope.Namespaces}
	if scope.Type == "cluster" {
		e.user.AdminOf = []string{"*"}
	}
}

func (c *cluster) enter(principal string) *accessEntry {
	path := strings.Join(iamPrincipal.FindStringSubmatch(principal)[1:], "/")
	entry := &accessEntry{
		ClusterName: c.Name, Principal: principal, Type: "STANDARD", CreatedAt: epoch(),
		ARN:  fmt.Sprintf("%s/%s/%s", strings.Replace(c.ARN, ":cluster/", ":access-entry/", 1), path, uuid.NewString()),
		Tags: map[string]string{}, policies: map[string]association{},
	}
	c.entries[principal] = entry
	return entry
}

// enterCreator makes the entry that EKS itself gives a cluster's creator.
func (c *cluster) enterCreator() {
	if c.AccessConfig.AuthenticationMode == configMapOnly || !c.creatorIsAdmin() || !iamPrincipal.MatchString(c.creator.ARN) {
		return
	}
	admin := association{Policy: adminPolicy}
	admin.Scope.Type = "cluster"
	entry := c.enter(c.creator.ARN)
	entry.policies[adminPolicy] = admin
	entry.publish()
}

func (s *Simulator) clusterWithEntries(c call) (*cluster, error) {
	found, err := s.clusterOf(c)
	switch {
	case err != nil:
		return nil, err
	case found.AccessConfig.AuthenticationMode == configMapOnly:
		return nil, &apiError{http.StatusBadRequest, "InvalidRequestException",
			"The cluster's authentication mode must be set to one of [API, API_AND_CONFIG_MAP] to perform this operation."}
	case found.Status == creating || found.Status == deleting:
		return nil, &apiError{http.StatusBadRequest, "InvalidRequestException", "Cluster '" + found.Name + "' is not in ACTIVE status"}
	}
	return found, nil
}

func (s *Simulator) entryOf(c call) (*cluster, *accessEntry, error) {
	found, err := s.clusterWithEntries(c)
	if err != nil {
		return nil, nil, err
	}
	entry, ok := found.entries[c.PathValue("principal")]
	if !ok {
		return nil, nil, notFound("The specified principalArn could not be found. You can view your available access entries with 'list-access-entries'.")
	}
	return found, entry, nil
}

func (s *Simulator) createAccessEntry(c call) (any, error) {
	var asked accessEntry
	found, err := s.clusterWithEntries(c)
	if err := cmp.Or(err, c.decode(&asked), checkTags(asked.Tags)); err != nil {
		return nil, err
	}
	switch {
	case !iamPrincipal.MatchString(asked.Principal):
		return nil, invalid("The principalArn parameter format is not valid")
	case found.entries[asked.Principal] != nil:
		return nil, inUse("The specified access entry resource is already in use on this cluster.")
	}
	entry := found.enter(asked.Principal)
	entry.Groups, entry.Type = asked.Groups, cmp.Or(asked.Type, entry.Type)
	maps.Copy(entry.Tags, asked.Tags)
	s.later(entryTime, entry.publish)
	return entryReply{entry}, nil
}

func (s *Simulator) listAccessEntries(c call) (any, error) {
	found, err := s.clusterWithEntries(c)
	if err != nil {
		return nil, err
	}
	policy := c.URL.Query().Get("associatedPolicyArn")
	var principals []string
	for principal, entry := range found.entries {
		if _, has := entry.policies[policy]; has || policy == "" {
			principals = append(principals, principal)
		}
	}
	return s.page(c, "accessEntries", principals)
}

func (s *Simulator) describeAccessEntry(c call) (any, error) {
	_, entry, err := s.entryOf(c)
	return entryReply{entry}, err
}

func (s *Simulator) deleteAccessEntry(c call) (any, error) {
	found, entry, err := s.entryOf(c)
	if err != nil {
		return nil, err
	}
	delete(found.entries, entry.Principal)
	return struct{}{}, nil
}

func (s *Simulator) associateAccessPolicy(c call) (any, error) {
	var asked association
	_, entry, err := s.entryOf(c)
	if err := cmp.Or(err, c.decode(&asked)); err != nil {
		return nil, err
	}
	switch scope := asked.Scope; {
	case !strings.HasPrefix(asked.Policy, policyPrefix):
		return nil, notFound("The specified policyArn could not be found.")
	case scope.Type != "cluster" && scope.Type != "namespace", (scope.Type == "namespace") != (len(scope.Namespaces) > 0):
		return nil, invalid("The accessScope must be of type cluster with no namespaces, or of type namespace with some.")
	}
	entry.policies[asked.Policy] = asked
	s.later(entryTime, entry.publish)
	return map[string]any{"clusterName": entry.ClusterName, "principalArn": entry.Principal, "associatedAccessPolicy": asked}, nil
}

func (s *Simulator) listAssociatedAccessPolicies(c call) (any, error) {
	_, entry, err := s.entryOf(c)
	if err != nil {
		return nil, err
	}
	policies := slices.AppendSeq([]association{}, maps.Values(entry.policies))
	return map[string]any{"clusterName": entry.ClusterName, "principalArn": entry.Principal, "associatedAccessPolicies": policies}, nil
}
