package functions

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"

	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/engine"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
)

type workflows struct {
	api        *sfn.Client
	deployment provider.Deployment
}

func newWorkflows(cfg aws.Config, deployment provider.Deployment) workflows {
	return workflows{sfn.NewFromConfig(cfg), deployment}
}

func (w workflows) arn(sort string, address resource.Address) string {
	d := w.deployment
	return fmt.Sprintf("arn:%s:states:%s:%s:%s:%s-%s", d.Partition, d.Region, d.Account, sort, d.Prefix, address.Workflow())
}

// executionName starts with the resource's name, for people in the console.
func executionName(address resource.Address, run string) string {
	name := strings.ReplaceAll(address.Name(), ".", "-")
	return name[:min(len(name), 50)] + "-" + run
}

func (w workflows) Start(ctx context.Context, p engine.Payload) error {
	_, err := w.api.StartExecution(ctx, &sfn.StartExecutionInput{
		StateMachineArn: aws.String(w.arn("stateMachine", p.Address)),
		Name:            aws.String(executionName(p.Address, p.Run)),
		Input:           aws.String(string(encode.JSON(p))),
	})
	if err != nil && failure.AWSCode(err) != "ExecutionAlreadyExists" {
		return fmt.Errorf("start a run of %s: %w", p.Address, err)
	}
	return nil
}

func (w workflows) State(ctx context.Context, address resource.Address, run string) (engine.RunState, error) {
	out, err := w.api.DescribeExecution(ctx, &sfn.DescribeExecutionInput{
		ExecutionArn: aws.String(w.arn("execution", address) + ":" + executionName(address, run)),
	})
	switch {
	case failure.AWSCode(err) == "ExecutionDoesNotExist":
		return engine.RunMissing, nil
	case err != nil:
		return engine.RunAlive, fmt.Errorf("describe the run of %s: %w", address, err)
	case out.Status == types.ExecutionStatusRunning:
		return engine.RunAlive, nil
	}
	return engine.RunEnded, nil
}
