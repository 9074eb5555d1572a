package rancher

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/provider"
)

// machineChange is what a write does to one pool or node group.
type machineChange struct {
	group string
	// usedBy, for a machine config, says whose machines they are.
	usedBy string
	// destroys and starts each say how, or are empty.
	destroys, starts string
}

// growth gives nothing for a group that does not grow.
func growth(group string, from, to float64) []machineChange {
	if to <= from {
		return nil
	}
	machines := fmt.Sprintf("1 machine in %q starts", group)
	if to-from > 1 {
		machines = fmt.Sprintf("%.0f machines in %q start", to-from, group)
	}
	return []machineChange{{group: group, starts: machines + " to bill by the hour"}}
}

// machineUpdate names the groups whose machines an update changed.
type machineUpdate struct {
	At     time.Time `json:"at"`
	Groups []string  `json:"groups"`
}

func (b *machineUpdate) note(at time.Time, groups []string) {
	if len(groups) > 0 {
		*b = machineUpdate{at, groups}
	}
}

func (e engine) findConsequences(ctx context.Context, v *view, seen *observation) (err error) {
	if e.grants != nil {
		seen.grant = e.grants(*seen)
	}
	if e.machines != nil {
		seen.machines, err = e.machines(ctx, v, *seen)
	}
	return err
}

func (seen observation) machineGroups() (groups []string) {
	for _, change := range seen.machines {
		groups = append(groups, change.group)
	}
	return groups
}

func (seen observation) consequences(s *subject) (all []provider.Consequence) {
	if seen.grant != "" {
		all = append(all, provider.Showing(events.GrantAdmin, "%s", seen.grant))
	}
	for _, change := range seen.machines {
		if change.starts != "" {
			all = append(all, provider.Showing(events.Cost, "%s", change.starts))
		}
		if change.destroys == "" {
			continue
		}
		isRecent := !s.Memory.LastMachineUpdate.At.Before(s.UndoneAt) && slices.Contains(s.Memory.LastMachineUpdate.Groups, change.group)
		loss := provider.Holding(events.ReplaceMachines, "%s", change.destroys).About(change.group, change.usedBy)
		loss.Switched, loss.Unrelated = seen.want.Is("replaceMachines"), !isRecent
		if !slices.ContainsFunc(all, func(other provider.Consequence) bool { return reflect.DeepEqual(other, loss) }) {
			all = append(all, loss)
		}
	}
	return all
}

// held lists the consequences for which the core would hold the write.
func (seen observation) held(s *subject) []provider.Consequence {
	return slices.DeleteFunc(seen.consequences(s), func(c provider.Consequence) bool { return !s.IsHeld(c) })
}

// explainHold is for a warning that stands in for a hold.
func explainHold(s *subject, held []provider.Consequence) string {
	var names, messages []string
	for _, c := range held {
		names, messages = append(names, c.Name), append(messages, c.Message)
	}
	return strings.Join(messages, "; ") + "; to go on, " + s.WayToAllow("the document", strings.Join(slices.Compact(names), ","), s.Guards)
}
