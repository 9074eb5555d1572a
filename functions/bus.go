package functions

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/state"
	"github.com/muster/muster/shared/telemetry"
)

// An outcome is smaller than its record, so two always fit one request of 1 MB.
const eventsPerCall = 2

type bus struct {
	api  *eventbridge.Client
	name string
	log  *slog.Logger
}

func newBus(cfg aws.Config, name string, log *slog.Logger) bus {
	return bus{eventbridge.NewFromConfig(cfg), name, log}
}

func (b bus) Publish(ctx context.Context, outcomes []state.Receipt) error {
	for batch := range slices.Chunk(outcomes, eventsPerCall) {
		var entries []types.PutEventsRequestEntry
		for _, r := range batch {
			r.Outcome.Consequences = events.WithoutIDs(r.Outcome.Consequences)
			entries = append(entries, types.PutEventsRequestEntry{
				EventBusName: &b.name, Source: aws.String(events.Source), DetailType: &r.Type, Detail: aws.String(string(encode.JSON(r.Outcome))),
			})
		}
		// A function in a VPC that cannot reach the bus must leave time for one outside to take over.
		call, cancel := context.WithTimeout(ctx, 10*time.Second)
		out, err := b.api.PutEvents(call, &eventbridge.PutEventsInput{Entries: entries})
		cancel()
		if err != nil {
			return fmt.Errorf("send events: %w", err)
		}
		for i, entry := range out.Entries {
			if entry.ErrorCode != nil {
				return fmt.Errorf("send %s: %s: %s", batch[i].Type, *entry.ErrorCode, aws.ToString(entry.ErrorMessage))
			}
			switch batch[i].Type {
			case events.ResourceFailed:
				telemetry.Count(b.log, b.name, telemetry.ResourcesFailed, 1)
			case events.ActionNeeded:
				telemetry.Count(b.log, b.name, telemetry.ActionsNeeded, 1)
			}
		}
	}
	return nil
}
