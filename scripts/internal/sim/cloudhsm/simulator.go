// Package cloudhsm simulates the CloudHSM v2 API, with real X.509, for any
// number of accounts and regions.
package cloudhsm

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/scripts/internal/sim"
	"github.com/muster/muster/scripts/internal/sim/awsrpc"
)

// The states of clusters, HSMs and backups.
const (
	creating        = "CREATE_IN_PROGRESS"
	uninitialized   = "UNINITIALIZED"
	initializing    = "INITIALIZE_IN_PROGRESS"
	initialized     = "INITIALIZED"
	active          = "ACTIVE"
	updating        = "UPDATE_IN_PROGRESS"
	modifying       = "MODIFY_IN_PROGRESS"
	rollingBack     = "ROLLBACK_IN_PROGRESS"
	degraded        = "DEGRADED"
	deleting        = "DELETE_IN_PROGRESS"
	deleted         = "DELETED"
	ready           = "READY"
	pendingDeletion = "PENDING_DELETION"
)

const (
	hsm1 = "hsm1.medium"
	hsm2 = "hsm2m.medium"
	day  = 24 * time.Hour
)

// Simulator is CloudHSM.
type Simulator struct {
	api awsrpc.Service

	mu       sync.Mutex
	opts     Options
	now      time.Time // of the call being answered, or the change being made
	agenda   []change  // soonest first
	clusters []*cluster
	backups  []*backup
	journal  []Entry
	serial   int // numbers interfaces and groups
	keysUsed int
	doomed   int // how many of the next HSMs fail

	lastBackup time.Time
}

// place is an account in a region.
type place struct{ account, region string }

func placeOf(c sim.Caller) place { return place{c.Account, c.Region} }

// change is something that AWS will do by itself.
type change struct {
	at   time.Time
	make func()
}

// New starts a simulator with no clusters.
func New(opts Options) *Simulator {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	opts.Durations = cmp.Or(opts.Durations, Realistic)
	opts.ClusterQuota = cmp.Or(opts.ClusterQuota, 4)
	opts.HsmQuota = cmp.Or(opts.HsmQuota, 6)
	s := &Simulator{opts: opts}
	s.api = awsrpc.Service{
		"CreateCluster":          operation(s, s.createCluster),
		"DescribeClusters":       awsrpc.Handle(s.describeClusters),
		"ModifyCluster":          operation(s, s.modifyCluster),
		"InitializeCluster":      operation(s, s.initializeCluster),
		"DeleteCluster":          operation(s, s.deleteCluster),
		"CreateHsm":              operation(s, s.createHsm),
		"DeleteHsm":              operation(s, s.deleteHsm),
		"DescribeBackups":        operation(s, s.describeBackups),
		"ModifyBackupAttributes": operation(s, s.modifyBackupAttributes),
		"DeleteBackup":           operation(s, s.deleteBackup),
		"RestoreBackup":          operation(s, s.restoreBackup),
		"CopyBackupToRegion":     operation(s, s.copyBackupToRegion),
		"PutResourcePolicy":      operation(s, s.putResourcePolicy),
		"TagResource":            operation(s, s.tagResource),
		"UntagResource":          operation(s, s.untagResource),
		"ListTags":               operation(s, s.listTags),
	}
	return s
}

func (s *Simulator) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.api.ServeHTTP(w, r) }

func operation[In, Out any](s *Simulator, answer func(place, In) (Out, error)) awsrpc.Operation {
	return awsrpc.Handle(func(c sim.Caller, in In) (Out, error) {
		defer s.enter()()
		return answer(placeOf(c), in)
	})
}

// enter locks the simulator and makes every change that has fallen due, each
// at its own time, so that what is seen does not depend on how often one looks.
func (s *Simulator) enter() (leave func()) {
	s.mu.Lock()
	now := s.opts.Now()
	for len(s.agenda) > 0 && !s.agenda[0].at.After(now) {
		due := s.agenda[0]
		s.agenda, s.now = s.agenda[1:], due.at
		due.make()
	}
	s.now = now
	return s.mu.Unlock
}

func (s *Simulator) after(d time.Duration, do func()) {
	s.agenda = append(s.agenda, change{s.now.Add(d), do})
	slices.SortStableFunc(s.agenda, func(a, b change) int { return a.at.Compare(b.at) })
}

// Entry is one line of the journal: a write that was accepted, such as
// CreateHsm, or a change of state, such as "hsm ACTIVE".
type Entry struct {
	At        time.Time
	ClusterID string
	What      string
}

func (s *Simulator) record(clusterID, what string) {
	s.journal = append(s.journal, Entry{s.now, clusterID, what})
}

func newID(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:11]) }

func (s *Simulator) newEC2ID(prefix string) string {
	s.serial++
	return fmt.Sprintf("%s-%017x", prefix, s.serial)
}

func invalid(format string, args ...any) error {
	return awsrpc.Errorf("CloudHsmInvalidRequestException", format, args...)
}

func malformed(field, value string) error {
	return awsrpc.Errorf("ValidationException", "1 validation error detected: Value '%s' at '%s' failed to satisfy constraint", value, field)
}

func notFound(id string) error {
	return awsrpc.Errorf("CloudHsmResourceNotFoundException", "Resource '%s' was not found.", id)
}

func (s *Simulator) limit(format string, args ...any) error {
	if s.opts.LimitsAreServiceErrors {
		return awsrpc.Errorf("CloudHsmServiceException", format, args...)
	}
	return invalid(format, args...)
}

// listing is the input of both Describe calls.
type listing struct {
	awsrpc.Paging
	Filters       map[string][]string
	SortAscending *bool
	Shared        bool
}

func (l listing) check(known ...string) error {
	for name := range l.Filters {
		if !slices.Contains(known, name) {
			return invalid("Invalid filter '%s'.", name)
		}
	}
	return nil
}

func (l listing) admits(filter, value string) bool {
	values, given := l.Filters[filter]
	return !given || slices.Contains(values, value)
}

func page[T any](s *Simulator, items []T, p awsrpc.Paging, limit int) ([]T, string, error) {
	if s.opts.ShortPages {
		p.MaxResults = new(1)
	}
	return awsrpc.Page(items, p, limit)
}
