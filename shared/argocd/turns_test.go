package argocd

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
)

// sweepFleet gives the most clusters that are due in one sweep, the number of times that any is, and how many never are.
func sweepFleet(size int, every, span time.Duration, due func(*subject) bool) (most, total, never int) {
	met := map[int]bool{}
	start := time.Date(2027, 1, 1, 0, 3, 0, 0, time.UTC)
	for now := start; now.Before(start.Add(span)); now = now.Add(every) {
		count := 0
		for i := range size {
			if due(&subject{Context: &provider.Context{Now: now, Mark: provider.Mark{Nonce: fmt.Sprint("nonce", i)}}}) {
				count, met[i] = count+1, true
			}
		}
		most, total = max(most, count), total+count
	}
	return most, total, size - len(met)
}

func TestEveryClusterHasATurnEachDayAnd200CostFewCalls(t *testing.T) {
	for _, size := range []int{1, 11, 200, 1000} {
		_, total, never := sweepFleet(size, sweepPeriod, day, func(s *subject) bool { return hasTurn(s, cycleFor(size)) })
		if never > 0 || size == 200 && total > callsEachSweep*int(day/sweepPeriod) {
			t.Errorf("of %d clusters, %d had no turn in a day, in %d turns", size, never, total)
		}
	}
	for _, every := range []time.Duration{time.Minute, 15 * time.Minute, time.Hour, day} {
		if _, _, never := sweepFleet(200, every, 120*max(every, sweepPeriod), func(s *subject) bool { return hasTurn(s, cycleFor(200)) }); never > 0 {
			t.Errorf("with a sweep every %v, %d clusters had no turn", every, never)
		}
	}
}

func TestTokensOfUnknownAgeComeDueOverAMonth(t *testing.T) {
	most, _, never := sweepFleet(200, time.Hour, 30*day, func(s *subject) bool { return token{Owner: "a"}.isOld(s, 90*day) })
	if most > 20 || never > 0 {
		t.Errorf("of 200, %d were due at once and %d never, want at most 20 and none", most, never)
	}
}

func TestOnlyAClusterThatDoesNotAnswerIsDown(t *testing.T) {
	for status, want := range map[int]bool{http.StatusInternalServerError: true, http.StatusUnauthorized: false, http.StatusNotFound: false} {
		err := probeFailure("update", status, "", func(...string) bool { return false })
		if got := errors.Is(err, failure.ErrClusterDown); got != want || failure.IsFinal(err) == want {
			t.Errorf("status %d: down = %t and final = %t, want down = %t", status, got, failure.IsFinal(err), want)
		}
	}
}
