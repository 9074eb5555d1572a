package secretsmanager

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
)

// Lag makes reads of a secret miss its last write for a while, as the real service's may. By default the first
// read does, if it comes at once. Lists, and reads of a version that was there before, do not lag.
type Lag struct {
	mu      sync.Mutex
	pattern []bool
	recent  map[string]*former
}

// former is what reads gave before a write.
type former struct {
	answers map[string]*httptest.ResponseRecorder
	// misses says of each read that is yet to come whether it misses the write.
	misses []bool
	until  time.Time
}

// Set says, for each of the next reads after a write, whether it misses it, however late it comes.
// A read that misses may follow one that does not, as they may reach different replicas.
func (l *Lag) Set(misses ...bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pattern = append([]bool{}, misses...)
}

var (
	reads  = []string{"GetSecretValue", "DescribeSecret"}
	writes = []string{"CreateSecret", "PutSecretValue", "UpdateSecret"}
)

// Around puts the lag in front of the service.
func (l *Lag) Around(service http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in request
		_ = json.Unmarshal(awsapi.Body(r), &in) // the service refuses what is malformed
		name := in.Name + in.SecretID
		if _, rest, isARN := strings.Cut(name, ":secret:"); isARN {
			name = rest[:max(len(rest)-len("-AbCdEf"), 0)]
		}
		scope, _ := awsapi.ScopeOf(r)
		operation, key, answer := awsapi.Target(r), scope.Region+" "+name, httptest.NewRecorder()
		switch {
		case slices.Contains(writes, operation):
			before := readAll(service, r, name)
			if service.ServeHTTP(answer, r); answer.Code == http.StatusOK {
				l.remember(key, before)
			}
		case slices.Contains(reads, operation):
			if stale := l.miss(key, operation); stale != nil && in.VersionID == "" && (in.VersionStage == "" || in.VersionStage == current) {
				answer = stale
				break
			}
			fallthrough
		default:
			service.ServeHTTP(answer, r)
		}
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = w.Write(answer.Body.Bytes())
	})
}

func readAll(service http.Handler, as *http.Request, name string) map[string]*httptest.ResponseRecorder {
	answers := map[string]*httptest.ResponseRecorder{}
	body, _ := json.Marshal(awsapi.Object{"SecretId": name})
	for _, operation := range reads {
		read := as.Clone(as.Context())
		read.Header.Set("X-Amz-Target", "secretsmanager."+operation)
		read.Body, answers[operation] = io.NopCloser(bytes.NewReader(body)), httptest.NewRecorder()
		service.ServeHTTP(answers[operation], read)
	}
	return answers
}

func (l *Lag) remember(key string, answers map[string]*httptest.ResponseRecorder) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.recent == nil {
		l.recent = map[string]*former{}
	}
	if l.recent[key] = (&former{answers, l.pattern, time.Now().Add(time.Hour)}); l.pattern == nil {
		l.recent[key] = &former{answers, []bool{true}, time.Now().Add(250 * time.Millisecond)}
	}
}

// miss gives what a read is to get in place of the truth, if anything.
func (l *Lag) miss(key, operation string) *httptest.ResponseRecorder {
	l.mu.Lock()
	defer l.mu.Unlock()
	f := l.recent[key]
	if f == nil || len(f.misses) == 0 || time.Now().After(f.until) {
		delete(l.recent, key)
		return nil
	}
	misses := f.misses[0]
	if f.misses = f.misses[1:]; misses {
		return f.answers[operation]
	}
	return nil
}
