package state

import "time"

const (
	// NapSeconds is how long a run waits before it calls a function again that Lambda is still waking.
	NapSeconds = 15
	longestNap = 30 * time.Minute
)

// FunctionWaking says that Lambda turned a run's call away, as it is waking the function. Nothing
// ran, so the run keeps its slot and its attempt, and is neither dead nor failing.
type FunctionWaking struct{ Run, Function string }

func (e FunctionWaking) apply(t *transition) error {
	if !t.HeldBy(e.Run) {
		return nil
	}
	why := Cause{Reason: AwaitingFunction, Key: e.Function}
	if t.Lease.Naps++; t.Lease.Naps*NapSeconds > seconds(longestNap) {
		t.fail(Cause{Reason: WaitTimedOut, Count: int64(seconds(longestNap)), Detail: t.sentence(why)}, RetryWithBackoff)
		return nil
	}
	t.Activity, t.Lease.ExpiresAt = why, t.now.Add(leaseLife)
	return nil
}
