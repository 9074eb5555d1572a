package cli

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/awsconfig"
)

// atOnce bounds the calls that a command has in flight.
const atOnce = 8

// deployment is the Muster that a command talks to.
type deployment struct {
	prefix string
	aws    aws.Config
	lambda *lambda.Client
	sqs    *sqs.Client
	// level is the command's own. Its function serves the command's reads too, which saves starting another.
	level apiv1.Level
	// isTeam is set once IAM has let the caller in only as a team.
	isTeam atomic.Bool
	note   string
	// sayOnce tells the user of a wait, unless it has been said before.
	sayOnce func(message string)

	mu     sync.Mutex
	proofs map[string]proof
}

func (a *app) open(ctx context.Context, level apiv1.Level) (*deployment, error) {
	cfg := a.env.AWS
	if cfg == nil {
		loaded, err := awsconfig.Load(ctx, config.WithSharedConfigProfile(a.profile))
		if err != nil {
			return nil, fmt.Errorf("load the AWS configuration: %w", err)
		}
		cfg = &loaded
	}
	if cfg.Region == "" {
		return nil, errors.New("no AWS region is set; set AWS_REGION or AWS_PROFILE, or run this without an account inside: muster sandbox")
	}
	var said sync.Map
	sayOnce := func(message string) {
		if _, before := said.LoadOrStore(message, true); !before {
			a.log.line(yellow, "Muster is %s.", message)
		}
	}
	return &deployment{prefix: a.prefix, aws: *cfg, level: level, note: a.note, sayOnce: sayOnce, proofs: map[string]proof{}, lambda: lambda.NewFromConfig(*cfg), sqs: sqs.NewFromConfig(*cfg)}, nil
}

// online makes a command's RunE of a function that needs the deployment.
func (a *app) online(level apiv1.Level, run func(ctx context.Context, d *deployment, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		d, err := a.open(cmd.Context(), level)
		if err != nil {
			return err
		}
		return run(cmd.Context(), d, args)
	}
}

// inParallel maps items in order, and stops at the first error.
func inParallel[In, Out any](ctx context.Context, items []In, do func(context.Context, In) (Out, error)) ([]Out, error) {
	outs := make([]Out, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, item := range items {
		group.Go(func() (err error) {
			outs[i], err = do(ctx, item)
			return err
		})
	}
	return outs, group.Wait()
}
