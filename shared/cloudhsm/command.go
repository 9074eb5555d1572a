package cloudhsm

import (
	"cmp"
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/failure"
)

// command is nil while Systems Manager does not show it.
func (k system) command(ctx context.Context, c connection.Connection, sent dispatch) (found *command, err error) {
	api := k.ssm(c)
	if sent.CommandID == "" {
		if sent.CommandID, err = commandByComment(ctx, api, sent); err != nil || sent.CommandID == "" {
			return nil, err
		}
	}
	out, err := api.GetCommandInvocation(ctx, &ssm.GetCommandInvocationInput{CommandId: &sent.CommandID, InstanceId: &sent.InstanceID})
	if isUnknownToSSM(err) {
		return nil, nil
	}
	if err != nil {
		return nil, sortError("read the instance's command", err)
	}
	stdout, stderr := aws.ToString(out.StandardOutputContent), strings.Join(strings.Fields(aws.ToString(out.StandardErrorContent)), " ")
	switch out.Status {
	case types.CommandInvocationStatusSuccess:
		return &command{Succeeded: true, Output: stdout, Stdout: stdout}, nil
	case types.CommandInvocationStatusFailed, types.CommandInvocationStatusCancelled, types.CommandInvocationStatusTimedOut:
		said := strings.Join(strings.Fields(stderr+" "+stdout), " ")
		complaint, _, _ := strings.Cut(stderr, " failed to run commands:")
		return &command{Output: cmp.Or(said, aws.ToString(out.StatusDetails)), Stdout: stdout, Complaint: cmp.Or(complaint, aws.ToString(out.StatusDetails))}, nil
	default:
		return &command{Running: true}, nil
	}
}

func commandByComment(ctx context.Context, api *ssm.Client, sent dispatch) (string, error) {
	for pages := ssm.NewListCommandsPaginator(api, &ssm.ListCommandsInput{InstanceId: &sent.InstanceID}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if isUnknownToSSM(err) {
			break
		}
		if err != nil {
			return "", sortError("look for the instance's command", err)
		}
		for _, c := range page.Commands {
			if aws.ToString(c.Comment) == sent.Token {
				return aws.ToString(c.CommandId), nil
			}
		}
	}
	return "", nil
}

func isUnknownToSSM(err error) bool {
	code := failure.AWSCode(err)
	return code == "InvocationDoesNotExist" || code == "InvalidCommandId" || code == "InvalidInstanceId"
}
