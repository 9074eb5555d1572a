package secretsmanager

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
)

type filter struct {
	Key    string
	Values []string
}

type listRequest struct {
	Filters                []filter
	IncludePlannedDeletion bool
	MaxResults             int
	NextToken              string
}

func (s *Service) list(_ context.Context, in listRequest) (any, error) {
	if in.MaxResults > 100 {
		return nil, awsapi.Refuse("ValidationException", "MaxResults must be at most 100.")
	}
	for _, f := range in.Filters {
		if !slices.Contains([]string{"name", "tag-key", "tag-value"}, f.Key) {
			return nil, awsapi.Refuse("ValidationException", "the sandbox does not filter secrets by %s", f.Key)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var found []*secret
	for _, e := range s.secrets {
		if (in.IncludePlannedDeletion || e.deleted.IsZero()) && !slices.ContainsFunc(in.Filters, e.misses) {
			found = append(found, e)
		}
	}
	slices.SortFunc(found, func(a, b *secret) int { return strings.Compare(a.name, b.name) })
	page, next := awsapi.Page(found, in.NextToken, min(cmp.Or(in.MaxResults, 100), s.pageSize))
	entries := make([]awsapi.Object, len(page))
	for i, e := range page {
		entries[i] = e.describe("SecretVersionsToStages")
	}
	return awsapi.Object{"SecretList": entries, "NextToken": next}, nil
}

// misses applies a filter, whose values are prefixes.
func (e *secret) misses(f filter) bool {
	return !slices.ContainsFunc(f.Values, func(prefix string) bool {
		if f.Key == "name" {
			return strings.HasPrefix(e.name, prefix)
		}
		return slices.ContainsFunc(e.tags, func(t tag) bool {
			return f.Key == "tag-key" && strings.HasPrefix(t.Key, prefix) || f.Key == "tag-value" && strings.HasPrefix(t.Value, prefix)
		})
	})
}

// describe takes the name of the versions' field, on which DescribeSecret and ListSecrets differ.
func (e *secret) describe(versionsField string) awsapi.Object {
	out := awsapi.Object{
		"ARN": e.arn, "Name": e.name, "Description": e.description, "Tags": e.tags, versionsField: e.versionStages(),
		"CreatedDate": awsapi.Epoch(e.created), "LastChangedDate": awsapi.Epoch(e.changed),
	}
	if len(e.replicas) > 0 && versionsField == "VersionIdsToStages" {
		out["ReplicationStatus"] = e.replicas
	}
	if !e.deleted.IsZero() {
		out["DeletedDate"] = awsapi.Epoch(e.deleted)
	}
	return out
}

func (e *secret) versionStages() map[string][]string {
	versions := map[string][]string{}
	for stage, id := range e.stages {
		versions[id] = append(versions[id], stage)
	}
	return versions
}

func (e *secret) listVersions(request) (any, error) {
	var versions []awsapi.Object
	for id, stages := range e.versionStages() {
		versions = append(versions, awsapi.Object{"VersionId": id, "VersionStages": stages})
	}
	return awsapi.Object{"ARN": e.arn, "Name": e.name, "Versions": versions}, nil
}
