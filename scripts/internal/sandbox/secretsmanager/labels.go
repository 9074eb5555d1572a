package secretsmanager

import (
	"cmp"
	"encoding/json"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
)

func (e *secret) moveLabel(in request) (any, error) {
	holder := e.stages[in.VersionStage]
	_, exists := e.versions[in.MoveToVersionID]
	switch {
	case in.MoveToVersionID != "" && !exists:
		return nil, awsapi.Refuse("ResourceNotFoundException", "Secrets Manager can't find the specified secret version.")
	case holder != in.RemoveFromVersionID && (in.RemoveFromVersionID != "" || holder != in.MoveToVersionID):
		return nil, awsapi.Refuse("InvalidParameterException", "The label %s is not attached to the version in RemoveFromVersionId.", in.VersionStage)
	case in.MoveToVersionID == "" && in.VersionStage == current:
		return nil, awsapi.Refuse("InvalidParameterException", "You can only move AWSCURRENT to another version.")
	case in.MoveToVersionID == "":
		delete(e.stages, in.VersionStage)
	default:
		if e.stages[in.VersionStage] = in.MoveToVersionID; in.VersionStage == current && holder != in.MoveToVersionID {
			e.stages[previous] = holder
		}
	}
	return awsapi.Object{"ARN": e.arn, "Name": e.name}, nil
}

// Version reads a live secret as GetSecretValue does. Either of version and stage may be empty.
func (s *Service) Version(id, version, stage string) (text, versionID string, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.find(id)
	if e == nil || !e.deleted.IsZero() || version != "" && stage != "" && e.stages[stage] != version {
		return "", "", false
	}
	versionID = cmp.Or(version, e.stages[cmp.Or(stage, current)])
	stored, found := e.versions[versionID]
	return string(stored.bytes()), versionID, found
}

// setPolicy keeps a policy, or with none drops it. The sandbox judges no call by it.
func (e *secret) setPolicy(in request) (any, error) {
	if in.ResourcePolicy != "" && !json.Valid([]byte(in.ResourcePolicy)) {
		return nil, awsapi.Refuse("MalformedPolicyDocumentException", "This resource policy contains invalid JSON text.")
	}
	e.policy = in.ResourcePolicy
	return awsapi.Object{"ARN": e.arn, "Name": e.name}, nil
}

func (e *secret) getPolicy(request) (any, error) {
	out := awsapi.Object{"ARN": e.arn, "Name": e.name}
	if e.policy != "" {
		out["ResourcePolicy"] = e.policy
	}
	return out, nil
}
