package cloudhsm

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/muster/muster/shared/connection"
)

var (
	//go:embed client.sh
	clientScript string
	//go:embed activate.sh
	activationScript string
	//go:embed users.sh
	usersScript string
)

// reach is how an instance gets to a cluster.
type reach struct {
	Address       string `json:"address"`
	SecurityGroup string `json:"securityGroup"`
}

// reachOf is for a cluster with an ACTIVE HSM. The client finds the others through it.
func reachOf(c *cluster) reach { return reach{c.Hsms.in(stateActive)[0].Address, c.SecurityGroup} }

// dispatch is a script on its way to an instance.
type dispatch struct {
	// Token is the comment that finds the command again after a lost reply.
	Token      string `json:"token,omitempty"`
	InstanceID string `json:"instanceId,omitempty"`
	CommandID  string `json:"commandId,omitempty"`
}

// send runs a script whose variables hold the ARNs of secrets, and never their values.
func (k system) send(ctx context.Context, c connection.Connection, to *dispatch, via reach, script string, variables map[string]string) error {
	api, d, readerRole := k.ssm(c), k.Deployment, ""
	if account := k.account(c); account != d.Account {
		readerRole = fmt.Sprintf("arn:%s:iam::%s:role/%s", d.Partition, d.Account, ReaderRoleName(d.Prefix, account))
	}
	maps.Copy(variables, map[string]string{
		"instance_id": to.InstanceID, "region": k.region(c), "security_group": via.SecurityGroup, "hsm_address": via.Address,
		"secret_region": d.Region, "reader_role": readerRole,
	})
	lines := []string{"#!/bin/sh"}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		lines = append(lines, name+"='"+strings.ReplaceAll(variables[name], "'", `'\''`)+"'")
	}
	out, err := api.SendCommand(ctx, &ssm.SendCommandInput{
		DocumentName: new("AWS-RunShellScript"), InstanceIds: []string{to.InstanceID}, Comment: &to.Token, TimeoutSeconds: aws.Int32(600),
		Parameters: map[string][]string{"commands": {strings.Join(append(lines, clientScript, script), "\n")}, "executionTimeout": {"1800"}},
	}, func(o *ssm.Options) { o.RetryMaxAttempts = 1 })
	if err == nil && out.Command != nil {
		to.CommandID = aws.ToString(out.Command.CommandId)
	}
	return sortError("send the command to "+to.InstanceID, err)
}

func (k system) ssm(c connection.Connection) *ssm.Client { return ssm.NewFromConfig(k.AWSFor(c)) }
