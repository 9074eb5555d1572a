package fleet

import (
	"context"
	"encoding/json"
	"time"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/muster/muster/functions"
	"github.com/muster/muster/shared/eks"
)

var hint = functions.Function{
	Name:        "eks-hint",
	Description: "Looks at the cluster that an EKS event names, and wakes the enrollments that it concerns.",
	Timeout:     time.Minute,
	Grants:      functions.UseEngineFor([]string{"eks"}, functions.LocateCluster()...),
	Rules:       hintRules(),
	Handler: func(rt *functions.Runtime) lambda.Handler {
		rt.Confined = []string{"eks"}
		return lambda.NewHandler(func(ctx context.Context, event json.RawMessage) error {
			return eks.TakeHint(ctx, members(rt), event, rt.Table.NoteHeard)
		})
	},
}

// Muster's own account and region send to the default bus, and others forward to Muster's.
func hintRules() []functions.Rule {
	var rules []functions.Rule
	for _, pattern := range eks.EventPatterns() {
		rules = append(rules, functions.Rule{DefaultBus: true, Pattern: pattern}, functions.Rule{Pattern: pattern})
	}
	return rules
}
