// Package secretsmanager serves the part of Secrets Manager that Muster and its users call.
package secretsmanager

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
)

const (
	current  = "AWSCURRENT"
	previous = "AWSPREVIOUS"
	maxBytes = 65536
	// A forced deletion is not instant: for a moment the name cannot be used again.
	purgeDelay = 2 * time.Second
)

// Service is one account's secrets in one region.
type Service struct {
	awsapi.Operations
	now      func() time.Time
	pageSize int
	region   string
	regions  *regions

	mu      sync.Mutex
	secrets map[string]*secret
	purging map[string]time.Time
}

type secret struct {
	name, arn, description string
	tags                   []tag
	versions               map[string]value
	stages                 map[string]string
	created, changed       time.Time
	deleted                time.Time
	policy                 string
	replicas               []replica
	// primary is the region of the secret that this one is a replica of.
	primary string
}

type tag struct{ Key, Value string }

type value struct {
	SecretString *string `json:",omitempty"`
	SecretBinary []byte  `json:",omitempty"`
}

func (v value) bytes() []byte {
	if v.SecretString != nil {
		return []byte(*v.SecretString)
	}
	return v.SecretBinary
}

type request struct {
	value
	Name                                 string
	SecretID                             string `json:"SecretId"`
	VersionID                            string `json:"VersionId"`
	VersionStage                         string
	VersionStages                        []string
	ClientRequestToken                   string
	Description                          *string
	Tags                                 []tag
	TagKeys                              []string
	ForceDeleteWithoutRecovery           bool
	RecoveryWindowInDays                 int
	MoveToVersionID, RemoveFromVersionID string
	ResourcePolicy                       string
	AddReplicaRegions                    []replica
	RemoveReplicaRegions                 []string
}

// New returns an empty service. now times forced deletions only.
func New(now func() time.Time, pageSize int) *Service {
	s := &Service{now: now, pageSize: pageSize, secrets: map[string]*secret{}, purging: map[string]time.Time{}}
	s.region, s.regions = awsapi.Region, &regions{all: map[string]*Service{awsapi.Region: s}}
	s.Operations = awsapi.Operations{
		"CreateSecret":         awsapi.Typed(s.create),
		"ListSecrets":          awsapi.Typed(s.list),
		"GetSecretValue":       s.on(live((*secret).get)),
		"PutSecretValue":       s.on(primaryOnly((*secret).put)),
		"UpdateSecret":         s.on(primaryOnly((*secret).update)),
		"TagResource":          s.on(primaryOnly((*secret).tag)),
		"UntagResource":        s.on(primaryOnly((*secret).untag)),
		"DescribeSecret":       s.on(func(e *secret, _ request) (any, error) { return e.describe("VersionIdsToStages"), nil }),
		"ListSecretVersionIds": s.on((*secret).listVersions),
		"RestoreSecret":        s.on((*secret).restore),
		"DeleteSecret":         awsapi.Typed(s.delete),

		"UpdateSecretVersionStage":     s.on(primaryOnly((*secret).moveLabel)),
		"GetResourcePolicy":            s.on(live((*secret).getPolicy)),
		"PutResourcePolicy":            s.on(primaryOnly((*secret).setPolicy)),
		"DeleteResourcePolicy":         s.on(primaryOnly((*secret).setPolicy)),
		"ReplicateSecretToRegions":     s.on(primaryOnly((*secret).addReplicas)),
		"RemoveRegionsFromReplication": s.on(primaryOnly((*secret).removeReplicas)),
	}
	return s
}

var errNotFound = awsapi.Refuse("ResourceNotFoundException", "Secrets Manager can't find the specified secret.")

func (s *Service) on(do func(*secret, request) (any, error)) awsapi.Operation {
	return awsapi.Typed(func(_ context.Context, in request) (any, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		found := s.find(in.SecretID)
		if found == nil {
			return nil, errNotFound
		}
		return do(found, in)
	})
}

func live(do func(*secret, request) (any, error)) func(*secret, request) (any, error) {
	return func(e *secret, in request) (any, error) {
		if !e.deleted.IsZero() {
			return nil, awsapi.Refuse("InvalidRequestException", "You can't perform this operation on the secret because it was marked for deletion.")
		}
		return do(e, in)
	}
}

// find takes a name, an ARN, or an ARN without its random suffix.
func (s *Service) find(id string) *secret {
	name, isARN := strings.CutPrefix(id, s.arnOf(""))
	if cut := len(name) - len("-AbCdEf"); isARN && cut > 0 {
		if found := s.secrets[name[:cut]]; found != nil && found.arn == id {
			return found
		}
	}
	return s.secrets[name]
}

// ARN is what a policy is matched against for a secret, whether or not it exists.
func (s *Service) ARN(id string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if found := s.find(id); found != nil {
		return found.arn
	}
	if strings.HasPrefix(id, "arn:") {
		return id
	}
	return s.newARN(id)
}

func (s *Service) newARN(name string) string { return s.arnOf(name + "-" + rand.Text()[:6]) }

func (s *Service) arnOf(name string) string {
	return "arn:aws:secretsmanager:" + s.region + ":" + awsapi.Account + ":secret:" + name
}

// Put stores a new value, and makes or restores the secret if need be.
func (s *Service) Put(name, text string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.secrets[name] == nil {
		s.secrets[name] = s.newSecret(name)
	}
	s.secrets[name].deleted = time.Time{}
	_, err := s.secrets[name].put(request{value: value{SecretString: &text}})
	return err
}

// Get reads the current value of a secret that is not marked for deletion.
func (s *Service) Get(id string) (string, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.find(id)
	if found == nil || !found.deleted.IsZero() {
		return "", false
	}
	return string(found.versions[found.stages[current]].bytes()), true
}

// Names lists, in order, the secrets that are not marked for deletion.
func (s *Service) Names() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var names []string
	for name, e := range s.secrets {
		if e.deleted.IsZero() {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (s *Service) newSecret(name string) *secret {
	now := time.Now()
	return &secret{name: name, arn: s.newARN(name), versions: map[string]value{}, stages: map[string]string{}, created: now, changed: now}
}

var validName = regexp.MustCompile(`^[\w/+=.@-]+$`)

func (s *Service) create(_ context.Context, in request) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	existing := s.secrets[in.Name]
	switch {
	case !validName.MatchString(in.Name) || len(in.Name) > 512:
		return nil, awsapi.Refuse("ValidationException", "Invalid name. Must be a valid name containing alphanumeric characters, or any of the following: -/_+=.@!")
	case existing != nil && !existing.deleted.IsZero(), s.now().Before(s.purging[in.Name]):
		return nil, awsapi.Refuse("InvalidRequestException", "You can't create this secret because a secret with this name is already scheduled for deletion.")
	case existing != nil && existing.versions[in.ClientRequestToken].bytes() != nil:
		return existing.put(in)
	case existing != nil:
		return nil, awsapi.Refuse("ResourceExistsException", "The operation failed because the secret %s already exists.", in.Name)
	}
	made := s.newSecret(in.Name)
	made.tags = in.Tags
	out, err := made.update(in)
	if err == nil {
		s.secrets[in.Name] = made
	}
	return out, err
}

func (s *Service) delete(_ context.Context, in request) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, days := s.find(in.SecretID), cmp.Or(in.RecoveryWindowInDays, 30)
	switch {
	case in.ForceDeleteWithoutRecovery && in.RecoveryWindowInDays != 0:
		return nil, awsapi.Refuse("InvalidParameterException", "You can't use ForceDeleteWithoutRecovery in conjunction with RecoveryWindowInDays.")
	case days < 7 || days > 30:
		return nil, awsapi.Refuse("InvalidParameterException", "The RecoveryWindowInDays value must be between 7 and 30 days (inclusive).")
	case found == nil && in.ForceDeleteWithoutRecovery:
		return awsapi.Object{"Name": in.SecretID}, nil
	case found == nil:
		return nil, errNotFound
	case len(found.replicas) > 0:
		return nil, awsapi.Refuse("InvalidParameterException", "You can't delete secret %s that still has replica regions.", found.name)
	case in.ForceDeleteWithoutRecovery:
		delete(s.secrets, found.name)
		s.purging[found.name], days = s.now().Add(purgeDelay), 0
	}
	found.deleted = time.Now()
	return awsapi.Object{"ARN": found.arn, "Name": found.name, "DeletionDate": awsapi.Epoch(found.deleted.AddDate(0, 0, days))}, nil
}

func (e *secret) restore(request) (any, error) {
	e.deleted = time.Time{}
	return awsapi.Object{"ARN": e.arn, "Name": e.name}, nil
}

func (e *secret) update(in request) (any, error) {
	if in.Description != nil {
		e.description = *in.Description
	}
	if in.SecretString == nil && in.SecretBinary == nil {
		return awsapi.Object{"ARN": e.arn, "Name": e.name}, nil
	}
	return e.put(in)
}

func (e *secret) put(in request) (any, error) {
	if size := len(in.bytes()); size == 0 || size > maxBytes {
		return nil, awsapi.Refuse("ValidationException", "A secret's value must have between 1 and %d bytes.", maxBytes)
	}
	id := cmp.Or(in.ClientRequestToken, uuid.NewString())
	if len(id) < 32 || len(id) > 64 {
		return nil, awsapi.Refuse("ValidationException", "ClientRequestToken must have between 32 and 64 characters.")
	}
	stored, repeated := e.versions[id]
	if repeated && !bytes.Equal(stored.bytes(), in.bytes()) {
		return nil, awsapi.Refuse("ResourceExistsException", "You can't modify an existing version, you can only create a new version.")
	}
	if !repeated {
		if in.VersionStages == nil || len(e.versions) == 0 {
			in.VersionStages = append(in.VersionStages, current)
		}
		if was := e.stages[current]; was != "" && slices.Contains(in.VersionStages, current) {
			e.stages[previous] = was
		}
		for _, stage := range in.VersionStages {
			e.stages[stage] = id
		}
		e.versions[id], e.changed = in.value, time.Now()
	}
	return awsapi.Object{"ARN": e.arn, "Name": e.name, "VersionId": id, "VersionStages": e.versionStages()[id]}, nil
}

func (e *secret) get(in request) (any, error) {
	id := cmp.Or(in.VersionID, e.stages[cmp.Or(in.VersionStage, current)])
	stored, ok := e.versions[id]
	if !ok || in.VersionStage != "" && e.stages[in.VersionStage] != id {
		return nil, awsapi.Refuse("ResourceNotFoundException", "Secrets Manager can't find the specified secret value.")
	}
	return struct {
		value
		ARN, Name     string
		VersionID     string `json:"VersionId"`
		VersionStages []string
		CreatedDate   float64
	}{stored, e.arn, e.name, id, e.versionStages()[id], awsapi.Epoch(e.changed)}, nil
}

func (e *secret) tag(in request) (any, error) {
	for _, added := range in.Tags {
		e.tags = append(slices.DeleteFunc(slices.Clone(e.tags), func(t tag) bool { return t.Key == added.Key }), added)
	}
	return awsapi.Object{}, nil
}

func (e *secret) untag(in request) (any, error) {
	e.tags = slices.DeleteFunc(slices.Clone(e.tags), func(t tag) bool { return slices.Contains(in.TagKeys, t.Key) })
	return awsapi.Object{}, nil
}

// Tag gives the value of one of a secret's tags, or nothing.
func (s *Service) Tag(id, key string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range cmp.Or(s.find(id), &secret{}).tags {
		if t.Key == key {
			return t.Value
		}
	}
	return ""
}
