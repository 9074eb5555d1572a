package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/state"
)

// age is the value of --since.
type age time.Duration

func (a *age) String() string { return "" }
func (a *age) Type() string   { return "AGE" }

func (a *age) Set(text string) error {
	within, err := time.ParseDuration(text)
	if days, inDays := strings.CutSuffix(strings.ToLower(text), "d"); inDays {
		within, err = time.ParseDuration(days + "h")
		within = 24 * min(within, 100_000*time.Hour)
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if at, notATime := time.Parse(layout, text); notATime == nil {
			within, err = time.Since(at), nil
		}
	}
	if *a = age(within); err != nil || within <= 0 {
		return errors.New("give an age such as 90d or 12h, or a past date such as 2026-01-31")
	}
	return nil
}

func (d *deployment) audit(ctx context.Context, request apiv1.AuditRequest) (entries []apiv1.Entry, err error) {
	for {
		page, err := call(ctx, d, apiv1.Audit, request)
		if entries, request.Rest = append(entries, page.Entries...), page.Rest; err != nil || len(page.Rest) == 0 {
			slices.SortStableFunc(entries, func(a, b apiv1.Entry) int { return a.At.Compare(b.At) })
			return entries, err
		}
	}
}

func (a *app) auditCommand() *cobra.Command {
	var request apiv1.AuditRequest
	cmd := &cobra.Command{
		Use:   "audit [ADDRESS]",
		Short: "Show who changed what, also of resources that are gone",
		Long: `Prints the audit log, oldest first: requests, refused ones too, approvals, steps,
drift, outcomes, and changes of connections, teams and secrets. A team sees its
own entries. A caller that is not verified is the request's own word.`,
		Example: `  muster audit rancher.Project/checkout
  muster audit --since 90d --set fleet
  muster audit --caller 'arn:aws:iam::111122223333:role/checkout-*' -o json`,
		Args:              arguments(0, 1),
		ValidArgsFunction: a.completeAddress,
		RunE: a.online(apiv1.Reader, func(ctx context.Context, d *deployment, args []string) (err error) {
			if len(args) == 1 {
				if request.Address, err = a.reader().ParseAddress(args[0]); err != nil {
					return err
				}
			}
			entries, err := d.audit(ctx, request)
			if err != nil {
				return err
			}
			return a.print(orEmpty(entries), func() { a.showEntries(entries) })
		}),
	}
	cmd.Flags().Var((*age)(&request.Within), "since", "only entries younger than this, such as 90d or 12h, or since a date")
	cmd.Flags().StringVar(&request.Set, "set", "", "only the set with this `NAME`")
	cmd.Flags().StringVar(&request.Team, "team", "", "only the team with this `NAME`")
	cmd.Flags().StringVar(&request.Caller, "caller", "", "only this caller: a session's, a role's or a stack's `ARN`, or a role's name; * matches any text in a role's")
	return cmd
}

func (a *app) showEntries(entries []apiv1.Entry) {
	if len(entries) == 0 {
		a.log.line(plain, "No entry matches.")
	}
	for _, e := range entries {
		tone := plain
		if e.Refused {
			tone = red
		}
		a.out.wrapped(tone, fmt.Sprintf("%s  %-10s ", e.At.Format(time.RFC3339), e.What), strings.TrimSpace(string(e.Address)+"  "+e.Message))
		// Steps and outcomes follow from the request above them.
		if e.What != state.WhatStep && e.What != state.WhatOutcome && e.What != state.WhatDrift && e.Caller != "" {
			a.out.wrapped(cyan, "    by ", callerOf(e))
		}
		if e.Note != "" {
			a.out.wrapped(cyan, "    note: ", e.Note)
		}
		showDifferences(a.out, e.Changes)
	}
}

func callerOf(e apiv1.Entry) string {
	if e.Verified || e.Caller == "" {
		return e.Caller
	}
	return e.Caller + " (not verified)"
}

// historyLine is an entry as muster history prints it.
type historyLine struct {
	At         time.Time  `json:"at"`
	What       state.What `json:"what"`
	Generation int64      `json:"generation"`
	Message    string     `json:"message"`
	Caller     string     `json:"caller,omitempty"`
	Note       string     `json:"note,omitempty"`
}

func (a *app) historyCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "history ADDRESS",
		Short:             "Show a resource's requests, steps, drift and outcomes, a line each",
		Example:           "  muster history cloudhsm.Cluster/payments",
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeAddress,
		RunE: a.online(apiv1.Reader, func(ctx context.Context, d *deployment, args []string) error {
			address, err := a.reader().ParseAddress(args[0])
			if err != nil {
				return err
			}
			entries, err := d.audit(ctx, apiv1.AuditRequest{Address: address})
			if err != nil {
				return err
			}
			_, absent := call(ctx, d, apiv1.Get, apiv1.GetRequest{Address: address})
			if absent != nil && len(entries) == 0 {
				return absent
			}
			lines, rows := []historyLine{}, [][]string{{"TIME", "GENERATION", "WHAT", "MESSAGE"}}
			for _, e := range entries {
				message := e.Message
				if e.Caller != "" && (e.What == state.WhatRequest || e.What == state.WhatApproval) {
					message += " [" + strings.TrimSuffix(callerOf(e)+": "+e.Note, ": ") + "]"
				}
				lines = append(lines, historyLine{e.At, e.What, e.Generation, e.Message, callerOf(e), e.Note})
				rows = append(rows, []string{e.At.Format(time.RFC3339), strconv.FormatInt(e.Generation, 10), string(e.What), message})
			}
			return cmp.Or(a.print(lines, func() { a.out.table(rows) }), absent)
		}),
	}
}
