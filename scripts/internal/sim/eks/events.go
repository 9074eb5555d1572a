package eks

import (
	"encoding/json"
	"time"

	"github.com/google/uuid"

	"github.com/muster/muster/scripts/internal/sim"
)

func (s *Simulator) queue(where sim.Caller, detailType string, resources []string, detail map[string]any) {
	encoded, _ := json.Marshal(detail) // It holds only text and the API's own types.
	s.unsent = append(s.unsent, sim.Event{
		Version: "0", ID: uuid.NewString(), DetailType: detailType, Source: "aws.eks", Account: where.Account,
		Time: time.Now().UTC().Truncate(time.Second), Region: where.Region, Resources: resources, Detail: encoded,
	})
}

// announce sends a lifecycle event. What the real one has in its detail is not
// verified, so this one tells nothing there that a reader could come to rely on.
func (s *Simulator) announce(c *cluster, what string) {
	s.queue(c.creator, "EKS Cluster "+what, []string{c.ARN}, map[string]any{"schemaVersion": 1, "eventId": uuid.NewString()})
}

// recordCall sends CloudTrail's record of a call.
func (s *Simulator) recordCall(c call, name string, parameters, response any) {
	s.queue(c.caller, "AWS API Call via CloudTrail", []string{}, map[string]any{
		"eventSource": "eks.amazonaws.com", "eventName": name, "eventID": uuid.NewString(),
		"awsRegion": c.caller.Region, "recipientAccountId": c.caller.Account,
		"requestParameters": parameters, "responseElements": response,
	})
}
