// Package kms simulates KMS's CloudHSM key stores, and which keys are in them. The
// keys themselves are an emulator's.
package kms

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/scripts/internal/sim"
	"github.com/muster/muster/scripts/internal/sim/awsrpc"
	"github.com/muster/muster/scripts/internal/sim/cloudhsm"
)

const (
	connected    = "CONNECTED"
	connecting   = "CONNECTING"
	disconnected = "DISCONNECTED"
	failed       = "FAILED"
)

// Store is a key store as the API shows it.
type Store struct {
	ID                     string `json:"CustomKeyStoreId"`
	Name                   string `json:"CustomKeyStoreName"`
	Type                   string `json:"CustomKeyStoreType"`
	ClusterID              string `json:"CloudHsmClusterId"`
	TrustAnchorCertificate string
	ConnectionState        string
	ConnectionErrorCode    string `json:",omitempty"`
}

type store struct {
	Store
	at                    sim.Caller
	certificate, password string
	shownFrom, readyAt    time.Time
}

// Simulator is the key stores of any number of accounts and regions.
type Simulator struct {
	hsm  *cloudhsm.Simulator
	opts cloudhsm.Options
	// API has the operations on key stores.
	API awsrpc.Service

	mu       sync.Mutex
	stores   []*store
	keys     []*key
	serial   int
	nextCode string
}

// New takes its clock, durations and switches from the options of CloudHSM.
func New(hsm *cloudhsm.Simulator, opts cloudhsm.Options) *Simulator {
	opts.Durations = cmp.Or(opts.Durations, cloudhsm.Realistic)
	s := &Simulator{hsm: hsm, opts: opts}
	s.API = awsrpc.Service{
		"CreateCustomKeyStore":     operation(s, s.create),
		"DescribeCustomKeyStores":  operation(s, s.describe),
		"ConnectCustomKeyStore":    on(s, s.connect),
		"DisconnectCustomKeyStore": on(s, s.disconnect),
		"UpdateCustomKeyStore":     on(s, s.update),
		"DeleteCustomKeyStore":     on(s, s.delete),
		"ListKeys":                 operation(s, s.listKeys),
	}
	return s
}

type request struct {
	Store
	NewCustomKeyStoreName, KeyStorePassword, Marker string
}

func operation[Out any](s *Simulator, answer func(sim.Caller, request) (Out, error)) awsrpc.Operation {
	return awsrpc.Handle(func(c sim.Caller, in request) (Out, error) {
		defer s.enter()()
		c.ARN = ""
		return answer(c, in)
	})
}

func on(s *Simulator, do func(*store, request) error) awsrpc.Operation {
	return operation(s, func(at sim.Caller, in request) (out struct{}, err error) {
		found, err := s.store(at, in.ID)
		if err != nil {
			return out, err
		}
		return out, do(found, in)
	})
}

// enter locks the simulator, and ends the connections and the keys that are due.
func (s *Simulator) enter() (leave func()) {
	s.mu.Lock()
	now := s.opts.Now()
	s.keys = slices.DeleteFunc(s.keys, func(k *key) bool { return !k.goneAt.IsZero() && !now.Before(k.goneAt) })
	for _, st := range s.stores {
		if st.ConnectionState != connecting || now.Before(st.readyAt) {
			continue
		}
		rotated, code := "", s.nextCode
		if s.nextCode = ""; code == "" {
			rotated, code = s.hsm.LogInKMS(st.at, st.ClusterID, st.password)
		}
		if st.ConnectionState, st.ConnectionErrorCode = failed, code; code == "" {
			st.ConnectionState = connected
			if !s.opts.KMSForgetsPassword {
				st.password = rotated
			}
		}
	}
	return s.mu.Unlock
}

func (s *Simulator) store(at sim.Caller, id string) (*store, error) {
	if i := slices.IndexFunc(s.stores, func(st *store) bool { return st.at == at && st.ID == id }); i >= 0 {
		return s.stores[i], nil
	}
	return nil, awsrpc.Errorf("CustomKeyStoreNotFoundException", "There is no custom key store %s.", id)
}

func (s *Simulator) fitCluster(at sim.Caller, id string) (*cloudhsm.Fitness, error) {
	switch f := s.hsm.FitnessOf(at, id); {
	case f == nil:
		return nil, awsrpc.Errorf("CloudHsmClusterNotFoundException", "There is no cluster %s.", id)
	case !f.Active:
		return nil, awsrpc.Errorf("CloudHsmClusterNotActiveException", "Cluster %s is not active.", id)
	case f.Zones < 2:
		return nil, awsrpc.Errorf("CloudHsmClusterInvalidConfigurationException", "Cluster %s needs two active HSMs in different zones.", id)
	default:
		return f, nil
	}
}

func (s *Simulator) checkName(at sim.Caller, name string, own *store) error {
	if slices.ContainsFunc(s.stores, func(st *store) bool { return st != own && st.at == at && st.Name == name }) {
		return awsrpc.Errorf("CustomKeyStoreNameInUseException", "The name %s is in use.", name)
	}
	return nil
}

func (s *Simulator) create(at sim.Caller, in request) (map[string]string, error) {
	f, err := s.fitCluster(at, in.ClusterID)
	switch err = cmp.Or(s.checkName(at, in.Name, nil), err); {
	case in.Name == "" || len(in.KeyStorePassword) < 7 || len(in.KeyStorePassword) > 32:
		return nil, awsrpc.Errorf("ValidationException", "A key store needs a name, and a password of 7 to 32 characters.")
	case err != nil:
		return nil, err
	case strings.TrimSpace(in.TrustAnchorCertificate) != strings.TrimSpace(f.Anchor):
		return nil, awsrpc.Errorf("IncorrectTrustAnchorException", "That is not the trust anchor of %s.", in.ClusterID)
	case slices.ContainsFunc(s.stores, func(st *store) bool { return st.at == at && st.certificate == f.Certificate }):
		return nil, awsrpc.Errorf("CloudHsmClusterInUseException", "Cluster %s, or one that shares its backup history, already has a key store.", in.ClusterID)
	}
	s.serial++
	in.ID, in.Type, in.ConnectionState = fmt.Sprintf("cks-%017x", s.serial), "AWS_CLOUDHSM", disconnected
	s.stores = append(s.stores, &store{Store: in.Store, at: at, certificate: f.Certificate, password: in.KeyStorePassword, shownFrom: s.opts.Now().Add(s.opts.ReadLag)})
	return map[string]string{"CustomKeyStoreId": in.ID}, nil
}

type describeOutput struct {
	CustomKeyStores []Store
	NextMarker      string `json:",omitempty"`
	Truncated       bool
}

func (s *Simulator) describe(at sim.Caller, in request) (out describeOutput, err error) {
	var found []Store
	for _, st := range s.stores {
		if st.at == at && !s.opts.Now().Before(st.shownFrom) && cmp.Or(in.ID, st.ID) == st.ID && cmp.Or(in.Name, st.Name) == st.Name {
			found = append(found, st.Store)
		}
	}
	if len(found) == 0 && in.ID+in.Name != "" {
		return out, awsrpc.Errorf("CustomKeyStoreNotFoundException", "There is no such custom key store.")
	}
	out.CustomKeyStores, out.NextMarker, err = awsrpc.Page(found, awsrpc.Paging{NextToken: in.Marker}, s.pageSize())
	out.Truncated = out.NextMarker != ""
	return out, err
}

func (s *Simulator) pageSize() int {
	if s.opts.ShortPages {
		return 1
	}
	return 100
}

func (st *store) wrongState() error {
	return awsrpc.Errorf("CustomKeyStoreInvalidStateException", "Key store %s is %s.", st.ID, st.ConnectionState)
}

func (s *Simulator) connect(st *store, _ request) error {
	switch st.ConnectionState {
	case failed:
		return st.wrongState()
	case disconnected:
		st.ConnectionState, st.readyAt = connecting, s.opts.Now().Add(s.opts.Durations.ConnectKeyStore)
	}
	return nil
}

func (s *Simulator) disconnect(st *store, _ request) error {
	switch st.ConnectionState {
	case disconnected:
		return st.wrongState()
	case connected:
		s.hsm.LogOutKMS(st.at, st.ClusterID)
	}
	st.ConnectionState, st.ConnectionErrorCode = disconnected, ""
	return nil
}

func (s *Simulator) update(st *store, in request) error {
	if st.ConnectionState != disconnected && (st.ConnectionState != connected || in.ClusterID+in.KeyStorePassword != "") {
		return st.wrongState()
	}
	if err := s.checkName(st.at, in.NewCustomKeyStoreName, st); err != nil {
		return err
	}
	if in.ClusterID != "" {
		if f, err := s.fitCluster(st.at, in.ClusterID); err != nil {
			return err
		} else if f.Certificate != st.certificate {
			return awsrpc.Errorf("CloudHsmClusterNotRelatedException", "Cluster %s has another certificate than the key store's cluster.", in.ClusterID)
		}
	}
	st.Name, st.ClusterID, st.password = cmp.Or(in.NewCustomKeyStoreName, st.Name), cmp.Or(in.ClusterID, st.ClusterID), cmp.Or(in.KeyStorePassword, st.password)
	return nil
}

func (s *Simulator) delete(st *store, _ request) error {
	switch {
	case st.ConnectionState != disconnected:
		return st.wrongState()
	case slices.ContainsFunc(s.keys, func(k *key) bool { return k.in == st }):
		return awsrpc.Errorf("CustomKeyStoreHasCMKsException", "Key store %s contains KMS keys.", st.ID)
	}
	s.stores = slices.DeleteFunc(s.stores, func(other *store) bool { return other == st })
	return nil
}

// Stores is every key store, with no read lag.
func (s *Simulator) Stores() (all []Store) {
	defer s.enter()()
	for _, st := range s.stores {
		all = append(all, st.Store)
	}
	return all
}

// FailNextConnection has one connection end with an error code, such as NETWORK_ERRORS.
func (s *Simulator) FailNextConnection(code string) {
	defer s.enter()()
	s.nextCode = code
}

// DropRegion loses a region's key stores and keys.
func (s *Simulator) DropRegion(region string) {
	defer s.enter()()
	s.stores = slices.DeleteFunc(s.stores, func(st *store) bool { return st.at.Region == region })
	s.keys = slices.DeleteFunc(s.keys, func(k *key) bool { return k.in.at.Region == region })
}
