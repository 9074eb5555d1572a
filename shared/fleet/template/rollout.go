package template

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/fleet"
	"github.com/muster/muster/shared/provider"
)

// mostExcused keeps the memory small.
const mostExcused = 500

// rollOut lets a change through a wave at a time. A cluster that is down, or was failing before the
// change, gets it in its wave and is not waited for. Once every wave has gone well, whatever fails is a warning.
func (c *comparison) rollOut(verdicts []verdict) {
	progress := c.progress(verdicts)
	waves := make([][]verdict, c.spec.waves())
	for _, v := range verdicts {
		if v.leaving {
			c.addLeaving(v)
		} else if v.matches || len(v.Members) > 0 {
			waves[v.wave] = append(waves[v.wave], v)
		}
	}
	if doubt := c.doubtWaves(waves); doubt != "" && !progress.Done && !c.Rollback {
		c.Problem("NoWaves", "Nothing changes, as all clusters would get it at once: %s; correct spec.rollout, or remove it", doubt)
		c.Halted, progress.Passed = true, -1
	} else {
		progress.Passed = max(progress.Passed, 0)
	}
	for i, wave := range waves {
		c.describe(i, wave)
		switch {
		// A stack must always be able to roll back, and at once.
		case progress.Done, i < progress.Passed, c.Rollback:
			for _, v := range wave {
				c.addLeniently(v)
			}
		case i > progress.Passed:
			for _, v := range wave {
				v.Later, v.Changes, v.Working = v.Changes, nil, 0
				c.addLeniently(v)
			}
		case c.addCurrent(i, wave, slices.Concat(waves[i+1:]...)):
			progress.Passed++
		}
	}
	progress.Done = progress.Done || progress.Passed == len(waves) || c.Rollback
	if all := slices.Concat(waves...); len(all) > 0 && !c.focused && !slices.ContainsFunc(all, func(v verdict) bool { return !v.unfit }) {
		c.Problems, c.Warnings, c.Halted = append(c.Problems, c.Warnings...), nil, true
	}
}

func (c *comparison) digest() string {
	return encode.Digest(string(encode.JSON(c.spec.Resources)) + string(encode.JSON(c.spec.MatchLabels)))
}

// progress starts a rollout if the documents or the selector have changed.
func (c *comparison) progress(verdicts []verdict) *fleet.Rollout {
	progress := &c.Memory.Rollout
	digest := c.digest()
	if progress.Digest == digest {
		return progress
	}
	// What an unfinished rollout broke is no excuse in the next.
	if progress.Done {
		progress.Excused = nil
		for _, v := range verdicts {
			if v.failing && len(progress.Excused) < mostExcused {
				progress.Excused = append(progress.Excused, encode.Digest(v.Name))
			}
		}
	}
	progress.Digest, progress.Passed, progress.Done = digest, 0, false
	return progress
}

// doubtWaves gives a sign that spec.rollout is misspelt, if it has put several clusters in the last wave and none in another.
func (c *comparison) doubtWaves(waves [][]verdict) string {
	last, r := waves[len(waves)-1], c.spec.Rollout
	if r == nil || len(last) < 2 || len(slices.Concat(waves...)) > len(last) {
		return ""
	}
	doubt := fmt.Sprintf("no cluster has the label %s", r.ByLabel)
	for _, v := range last {
		if value, has := v.Facts()[fleet.Labels+r.ByLabel]; has {
			if slices.ContainsFunc(r.Order, func(wave string) bool { return strings.EqualFold(wave, value) }) {
				return fmt.Sprintf("%s has %s=%s, in another letter case", v.Name, r.ByLabel, value)
			}
			doubt = ""
		}
	}
	return doubt
}

// addCurrent takes in the wave that is under way, and reports whether it has gone well.
func (c *comparison) addCurrent(number int, wave, later []verdict) bool {
	var failed []string
	tried, pending := 0, false
	isExcused := func(v verdict) bool { return slices.Contains(c.Memory.Rollout.Excused, encode.Digest(v.Name)) }
	// If all were failing, the change may be the fix, and it is theirs to try.
	hasSound := slices.ContainsFunc(wave, func(v verdict) bool { return v.sick == "" && !isExcused(v) })
	for _, v := range wave {
		if v.sick != "" || hasSound && isExcused(v) {
			c.addLeniently(v)
			continue
		}
		if tried++; v.Troubled() {
			failed = append(failed, v.Name)
		}
		pending, v.Awaited = pending || len(v.Changes)+v.Working > 0, v.Working
		c.Add(v.Roster)
	}
	waiting := len(slices.DeleteFunc(later, func(v verdict) bool { return len(v.Changes) == 0 }))
	stop := func(reason, why string) {
		message := fmt.Sprintf("The change stopped at %s, %s", c.spec.describeWave(number), why)
		if waiting > 0 {
			message += fmt.Sprintf("; it has not reached %s", fleet.Count(waiting, "later cluster"))
		}
		c.Problems, c.Halted = slices.Insert(c.Problems, 0, provider.Condition{Reason: fmt.Sprint(reason, ":", number), Message: message}), true
	}
	switch {
	case len(failed) > 0:
		stop("WaveFailed", "where it did not go through in "+fleet.Some(failed))
	case tried == 0 && len(wave) > 0 && waiting > 0:
		stop("WaveUntried", "where no cluster could try it; fix one, or take the wave out of spec.rollout.order")
	}
	return !pending && !c.Halted
}

// addLeniently takes in a cluster that holds nothing up.
func (c *comparison) addLeniently(v verdict) {
	if v.sick != "" {
		v.Working, v.Problems = 0, []provider.Condition{{Reason: "Behind:" + v.Name, Message: v.Name + " is passed over: " + v.sick}}
	}
	v.Excuse()
	c.Add(v.Roster)
}

// addLeaving has the template's own delete wait for its members, except where their cluster is down.
func (c *comparison) addLeaving(v verdict) {
	if !c.Deleting || v.sick != "" {
		c.addLeniently(v)
		return
	}
	v.Awaited = v.Working
	c.Add(v.Roster)
}

// describe tells a plan which clusters a wave reaches.
func (c *comparison) describe(number int, wave []verdict) {
	var reached []string
	for _, v := range wave {
		if slices.ContainsFunc(v.Changes, func(change fleet.Change) bool { return change.Move != fleet.Noted }) {
			reached = append(reached, v.Name)
		}
	}
	if c.spec.Rollout != nil && len(reached) > 0 {
		c.Notes = append(c.Notes, fmt.Sprintf("%s reaches %s: %s", c.spec.describeWave(number), fleet.Count(len(reached), "cluster"), fleet.Some(reached)))
	}
}
