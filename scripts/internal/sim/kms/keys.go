package kms

import (
	"cmp"
	"encoding/json"
	"net/http"
	"path"
	"slices"
	"time"

	"github.com/muster/muster/scripts/internal/sim"
	"github.com/muster/muster/scripts/internal/sim/awsrpc"
)

type key struct {
	id     string
	in     *store
	goneAt time.Time
}

func (k *key) arn() string {
	return "arn:aws:kms:" + k.in.at.Region + ":" + k.in.at.Account + ":key/" + k.id
}

type keyRequest struct {
	KeyID               string `json:"KeyId"`
	CustomKeyStoreID    string `json:"CustomKeyStoreId"`
	Origin              string
	PendingWindowInDays int
}

// Emulator answers a call on a key of its own.
type Emulator func(r *http.Request, operation string, in any) (json.RawMessage, error)

// Serves reports whether a call is about a key store, or names a key in one.
func (s *Simulator) Serves(r *http.Request) bool {
	var in keyRequest
	_ = awsrpc.Decode(r, &in) // whoever serves it refuses a malformed body
	defer s.enter()()
	return s.API[awsrpc.NameOf(r)] != nil || in.CustomKeyStoreID != "" || s.key(in.KeyID) != nil
}

func (s *Simulator) key(name string) *key {
	if i := slices.IndexFunc(s.keys, func(k *key) bool { return k.id == path.Base(name) }); i >= 0 {
		return s.keys[i]
	}
	return nil
}

// Serve answers such a call. It leaves the cryptography to the emulator, while the key store is connected.
func (s *Simulator) Serve(w http.ResponseWriter, r *http.Request, emulator Emulator) {
	name := awsrpc.NameOf(r)
	if s.API[name] != nil {
		s.API.ServeHTTP(w, r)
		return
	}
	awsrpc.Service{name: awsrpc.Handle(func(at sim.Caller, body json.RawMessage) (any, error) {
		var in keyRequest
		_ = json.Unmarshal(body, &in) // the emulator refuses what is malformed
		defer s.enter()()
		at.ARN = ""
		if name == "CreateKey" {
			return s.createKey(r, at, in, emulator)
		}
		switch k := s.key(in.KeyID); {
		case k == nil || k.in.at != at:
			return nil, awsrpc.Errorf("NotFoundException", "There is no key %s.", in.KeyID)
		case name == "DescribeKey":
			return k.describe(), nil
		case name == "ScheduleKeyDeletion":
			k.goneAt = s.opts.Now().AddDate(0, 0, max(cmp.Or(in.PendingWindowInDays, 30), 7))
			return map[string]any{"KeyId": k.arn(), "KeyState": k.state(), "DeletionDate": awsrpc.Timestamp(k.goneAt)}, nil
		case k.state() != "Enabled":
			return nil, awsrpc.Errorf("KMSInvalidStateException", "%s is %s.", k.arn(), k.state())
		case !s.hsm.HasKMSKey(at, k.in.ClusterID, k.id):
			return nil, awsrpc.Errorf("KMSInvalidStateException", "The key material of %s is not in its cluster.", k.arn())
		}
		return emulator(r, name, body)
	})}.ServeHTTP(w, r)
}

func (s *Simulator) createKey(r *http.Request, at sim.Caller, in keyRequest, emulator Emulator) (any, error) {
	st, err := s.store(at, in.CustomKeyStoreID)
	switch {
	case err != nil:
		return nil, err
	case in.Origin != "AWS_CLOUDHSM":
		return nil, awsrpc.Errorf("ValidationException", "A key in a CloudHSM key store needs the origin AWS_CLOUDHSM.")
	case st.ConnectionState != connected:
		return nil, st.wrongState()
	}
	if _, err := s.fitCluster(at, st.ClusterID); err != nil {
		return nil, err
	}
	var out struct{ KeyMetadata keyRequest }
	reply, err := emulator(r, "CreateKey", struct{}{})
	if err = cmp.Or(err, json.Unmarshal(reply, &out)); err != nil {
		return nil, err
	}
	made := &key{id: out.KeyMetadata.KeyID, in: st}
	s.keys = append(s.keys, made)
	s.hsm.AddKMSKey(at, st.ClusterID, made.id)
	return made.describe(), nil
}

func (k *key) state() string {
	switch {
	case !k.goneAt.IsZero():
		return "PendingDeletion"
	case k.in.ConnectionState != connected:
		return "Unavailable"
	}
	return "Enabled"
}

func (k *key) describe() map[string]map[string]string {
	return map[string]map[string]string{"KeyMetadata": {
		"KeyId": k.id, "Arn": k.arn(), "KeyState": k.state(), "KeyManager": "CUSTOMER", "KeySpec": "SYMMETRIC_DEFAULT", "KeyUsage": "ENCRYPT_DECRYPT",
		"Origin": "AWS_CLOUDHSM", "CustomKeyStoreId": k.in.ID, "CloudHsmClusterId": k.in.ClusterID,
	}}
}

type listOutput struct {
	Keys       []map[string]string
	NextMarker string `json:",omitempty"`
	Truncated  bool
}

// listKeys has only the keys in key stores, as the emulator's others may be any deployment's.
func (s *Simulator) listKeys(at sim.Caller, in request) (out listOutput, err error) {
	var found []map[string]string
	for _, k := range s.keys {
		if k.in.at == at {
			found = append(found, map[string]string{"KeyId": k.id, "KeyArn": k.arn()})
		}
	}
	out.Keys, out.NextMarker, err = awsrpc.Page(found, awsrpc.Paging{NextToken: in.Marker}, s.pageSize())
	out.Truncated = out.NextMarker != ""
	return out, err
}
