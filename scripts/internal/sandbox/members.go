package sandbox

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/muster/muster/functions"
	"github.com/muster/muster/scripts/internal/sandbox/iam"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
)

// AddMember gives an account and region the role that the member template does
// for EKS, and stores a connection to it.
func (s *Sandbox) AddMember(ctx context.Context, name, account, region string) error {
	role := iam.Role{
		ARN:        "arn:aws:iam::" + account + ":role/" + s.Prefix + "-member-" + region,
		Trusts:     []string{"arn:aws:iam::" + Account + ":role/" + s.Prefix + "-*-" + Region},
		ExternalID: "id-of-" + account,
	}
	expand := strings.NewReplacer("${Partition}", "aws", "${Account}", account)
	for _, grant := range functions.MemberEKS() {
		statement := iam.Statement{Effect: "Allow", Action: grant.Actions, Resource: slices.Clone(grant.Resources)}
		for i, resource := range grant.Resources {
			statement.Resource[i] = expand.Replace(resource)
		}
		if err := json.Unmarshal(encode.JSON(grant.Conditions), &statement.Condition); err != nil {
			return err
		}
		role.Policy = append(role.Policy, statement)
	}
	s.IAM.AddRole(role)
	return s.Connect(ctx, connection.Connection{System: connection.AWS, Name: name, Settings: connection.Settings{
		RoleARN: role.ARN, ExternalID: role.ExternalID, Region: region,
	}}, connection.Credentials{})
}

// EKSIn is a client for whoever makes an account's clusters. It bypasses Faults.
func (s *Sandbox) EKSIn(account, region string) *eks.Client {
	keys, cfg := s.IAM.Issue("arn:aws:iam::"+account+":role/builder"), s.AWS()
	cfg.Region, cfg.Credentials = region, credentials.StaticCredentialsProvider{Value: keys}
	return eks.NewFromConfig(cfg)
}
