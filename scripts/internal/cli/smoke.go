package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/muster/muster/events"
	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

func (a *app) smokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "smoke",
		Short: "Try a fresh deployment from end to end, at no hourly cost",
		Long: `Runs doctor, then sends events through the bus: one that must be rejected, and a
template for no cluster, which takes a workflow from end to end. If there is a
default Rancher connection, it also makes, plans and deletes an empty imported
cluster there. It leaves nothing behind, fires no alarm, and exits 1 if a check fails.`,
		Example: "  muster smoke\n  muster sandbox -- muster smoke",
		Args:    arguments(0, 0),
		RunE: a.online(apiv1.Administrator, func(ctx context.Context, d *deployment, _ []string) error {
			checks, err := d.examine(ctx)
			if err != nil {
				return err
			}
			s := smoke{a, d, "muster-smoke-" + uuid.NewString()[:8]}
			a.log.line(plain, "Sending an invalid event, which should be rejected, and then valid ones.")
			checks = append(checks,
				apiv1.Checked("event intake", "a malformed event was rejected, with its field", s.rejection(ctx)),
				apiv1.Checked("workflow", "a template for no cluster became Ready, and was deleted", s.emptyTemplate(ctx)),
			)
			connections, err := call(ctx, d, apiv1.Connections, apiv1.None{})
			if err != nil {
				return err
			}
			if slices.ContainsFunc(connections, func(c connection.Connection) bool {
				return c.Key() == connection.KeyOf(connection.Rancher, resource.DefaultConnection) && c.AllowsKind("rancher.Cluster") == nil
			}) {
				checks = append(checks, apiv1.Checked("rancher workflow", "an imported cluster was made, planned and destroyed", s.lifeOfACluster(ctx)))
			}
			return a.reportChecks(checks)
		}),
	}
}

var smokeWaiting = waiting{timeout: 5 * time.Minute}

type smoke struct {
	*app
	d    *deployment
	name string
}

func (s smoke) document(kind, spec string) resource.Document {
	return resource.Document{Kind: kind, Name: s.name, Spec: []byte(spec), Connection: resource.DefaultConnection, OnDrift: resource.Report}
}

// put applies a document through the bus, where apply goes through the API.
func (s smoke) put(ctx context.Context, doc resource.Document) (apiv1.Result, error) {
	tracking := events.Tracking{RequestID: newTracking("", nil).RequestID}
	detail := struct {
		resource.Document
		events.Tracking
	}{doc, tracking}
	out, err := eventbridge.NewFromConfig(s.d.aws).PutEvents(ctx, &eventbridge.PutEventsInput{Entries: []types.PutEventsRequestEntry{{
		EventBusName: &s.d.prefix, Source: aws.String("muster.cli"), DetailType: aws.String(events.ApplyRequested),
		Detail: aws.String(string(encode.JSON(detail))),
	}}})
	if err != nil {
		return apiv1.Result{}, fmt.Errorf("put an event: %w", err)
	}
	if out.FailedEntryCount > 0 {
		return apiv1.Result{}, fmt.Errorf("put an event: %s", aws.ToString(out.Entries[0].ErrorMessage))
	}
	results := []apiv1.Result{apiv1.Sent(doc.Address())}
	err = s.follow(ctx, s.d, smokeWaiting, tracking.RequestID, state.VerbApply, results)
	return results[0], err
}

func (s smoke) remove(ctx context.Context, doc resource.Document) error {
	request := asking(state.VerbDelete, "", nil)
	request.Addresses = []resource.Address{doc.Address()}
	results, err := s.submit(ctx, s.d, smokeWaiting, request)
	if err != nil {
		return err
	}
	return expect(results[0], nil, state.Deleted, "")
}

func expect(r apiv1.Result, err error, status state.Status, saying string) error {
	if err == nil && (r.Status != status || !strings.Contains(r.Message, saying)) {
		return fmt.Errorf("%s should be %s, but is %s: %s", r.Address(), status, r.Status, r.Message)
	}
	return err
}

func (s smoke) rejection(ctx context.Context) error {
	r, err := s.put(ctx, s.document("argocd.Cluster", `{"noSuchProperty":true}`))
	return expect(r, err, apiv1.StatusRejected, "spec.noSuchProperty")
}

// emptyTemplate needs no server and no service that a deployment may lack.
func (s smoke) emptyTemplate(ctx context.Context) error {
	doc := s.document(resource.Template, fmt.Sprintf(`{"matchLabels":{"muster.dev/smoke":%q},"resources":[{"kind":"rancher.Project","name":"smoke","spec":{"clusterId":"none"}}]}`, s.name))
	r, err := s.put(ctx, doc)
	return errors.Join(expect(r, err, state.Ready, "in 0 clusters"), s.remove(ctx, doc))
}

func (s smoke) lifeOfACluster(ctx context.Context) (err error) {
	doc := s.document("rancher.Cluster", `{"description":"Made by muster smoke, and safe to delete"}`)
	doc.OnDelete = resource.Destroy
	defer func() { err = errors.Join(err, s.remove(ctx, doc)) }()
	r, err := s.put(ctx, doc)
	if err := expect(r, err, state.Ready, ""); err != nil {
		return err
	}
	plan, err := (&prepared{deployment: s.d, docs: []resource.Document{doc}}).plan(ctx, declaration{})
	if err == nil && plan[0].Change != provider.NoChange {
		err = fmt.Errorf("the plan after apply is not empty: %s", encode.JSON(plan[0]))
	}
	return err
}
