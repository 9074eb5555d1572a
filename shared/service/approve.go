package service

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/principal"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/state"
)

// addApproval countersigns what the caller was shown, if they are among the approvers of each
// connection that it is held for. The state machine checks that they did not ask for the change.
func (o *orders) addApproval(ctx context.Context, request state.Request, shown []string) error {
	address := request.Document.Address()
	r, err := o.Store.Record(ctx, address)
	if err != nil {
		return err
	}
	var held []events.Consequence
	if r.Live() {
		held = r.Held()
	}
	for _, key := range state.GuardsOf(held) {
		c, _, err := o.Engine.Store.Connection(ctx, connection.Key(key))
		if err != nil {
			return err
		}
		if len(c.Approvers) > 0 && !principal.Matches(c.Approvers, o.caller.ARN) {
			request.Refusal = &state.Rejection{Message: fmt.Sprintf("%s is not among the approvers of connection %s, who are %s; an administrator can change them with muster connect",
				principal.Of(o.caller.ARN), key, strings.Join(c.Approvers, ", "))}
		}
	}
	request.Allowances = provider.Allowances{Approved: shown}
	for _, c := range held {
		if len(c.ApproversOf) > 0 && slices.Contains(shown, c.ID) {
			request.Countersigned = append(request.Countersigned, c.ID)
		}
	}
	o.add(apiv1.Sent(address), request)
	return nil
}
