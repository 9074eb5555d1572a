// Package deployment makes the stack that cdk.json describes.
package deployment

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awskms"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/muster/muster/infra"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/store"
)

const contextKey = "muster"

type settings struct {
	Prefix                string            `json:"prefix"`
	SweepMinutes          json.Number       `json:"sweepMinutes"`
	DefaultTags           map[string]string `json:"defaultTags"`
	SenderAccounts        []string          `json:"senderAccounts"`
	MemberAccounts        []string          `json:"memberAccounts"`
	MemberOrganization    string            `json:"memberOrganization"`
	ConnectionRoleARNs    []string          `json:"connectionRoleArns"`
	LogRetentionDays      json.Number       `json:"logRetentionDays"`
	AuditRetentionDays    json.Number       `json:"auditRetentionDays"`
	EncryptionKeyARN      string            `json:"encryptionKeyArn"`
	RetainedSigningKeyARN string            `json:"retainedSigningKeyArn"`
	Network               *network          `json:"network"`
}

type network struct {
	VpcID            string   `json:"vpcId"`
	SubnetIDs        []string `json:"subnetIds"`
	SecurityGroupIDs []string `json:"securityGroupIds"`
}

// NewStack declares the deployment that the scope's context describes. The
// stack is named after the prefix.
func NewStack(scope constructs.Construct, code infra.CodeProvider) (awscdk.Stack, error) {
	s, props, err := read(scope.Node().TryGetContext(new(contextKey)))
	if err != nil {
		return nil, fmt.Errorf("cdk.json: context.%s: %w", contextKey, err)
	}
	stack := awscdk.NewStack(scope, &props.Prefix, &awscdk.StackProps{Description: new("Muster's control plane")})
	props.Code = code
	if s.EncryptionKeyARN != "" {
		props.EncryptionKey = awskms.Key_FromKeyArn(stack, new("EncryptionKey"), &s.EncryptionKeyARN)
	}
	if s.Network != nil {
		props.Network = s.Network.within(stack)
	}
	plane := infra.NewControlPlane(stack, "Default", props)
	outputs := map[string]*string{
		"SigningKeyArn":          plane.SigningKey.KeyArn(),
		"AlarmTopicArn":          plane.Alarms.TopicArn(),
		"AdministratorPolicyArn": plane.Administrator.ManagedPolicyArn(),
		"ApplierPolicyArn":       plane.Applier.ManagedPolicyArn(),
		"NoticeTopicArn":         plane.Notices.TopicArn(),
		"TeamPolicyArn":          plane.Team.ManagedPolicyArn(),
		"ReaderPolicyArn":        plane.Reader.ManagedPolicyArn(),
	}
	if s.Network != nil {
		outputs["SecurityGroupId"] = plane.SecurityGroups[0].SecurityGroupId()
	}
	for name, value := range outputs {
		awscdk.NewCfnOutput(stack, &name, &awscdk.CfnOutputProps{Value: value})
	}
	return stack, nil
}

func read(context any) (s settings, props infra.ControlPlaneProps, err error) {
	raw := encode.JSON(context)
	// cdk --context gives its value as text.
	if text, ok := context.(string); ok {
		raw = []byte(text)
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&s); err != nil {
		return s, props, err
	}
	minutes, err := cmp.Or(s.SweepMinutes, "10").Int64()
	if err != nil || minutes < 1 {
		return s, props, errors.New("sweepMinutes: use a whole number, from 1 to 1440")
	}
	days, err := cmp.Or(s.LogRetentionDays, "30").Int64()
	if err != nil || days < 1 {
		return s, props, errors.New("logRetentionDays: use a whole number, such as 30 or 365")
	}
	auditDays, err := cmp.Or(s.AuditRetentionDays, json.Number(strconv.Itoa(store.DefaultAuditDays))).Int64()
	if err != nil || auditDays < 1 {
		return s, props, errors.New("auditRetentionDays: use a whole number, such as 400")
	}
	if key, _ := arn.Parse(s.EncryptionKeyARN); s.EncryptionKeyARN != "" && !strings.HasPrefix(key.Resource, "key/") {
		return s, props, fmt.Errorf("encryptionKeyArn %q: use the key's own ARN, from: aws kms describe-key --key-id KEY", s.EncryptionKeyARN)
	}
	if s.Network != nil {
		if err := s.Network.validate(); err != nil {
			return s, props, fmt.Errorf("network: %w", err)
		}
	}
	props = infra.ControlPlaneProps{
		Prefix:                cmp.Or(s.Prefix, infra.DefaultPrefix),
		SweepInterval:         time.Duration(minutes) * time.Minute,
		DefaultTags:           s.DefaultTags,
		SenderAccounts:        s.SenderAccounts,
		MemberAccounts:        s.MemberAccounts,
		MemberOrganization:    s.MemberOrganization,
		ConnectionRoleARNs:    s.ConnectionRoleARNs,
		LogRetentionDays:      int(days),
		AuditRetentionDays:    int(auditDays),
		RetainedSigningKeyARN: s.RetainedSigningKeyARN,
	}
	return s, props, props.Validate()
}

func (n network) validate() error {
	if n.VpcID == "" || len(n.SubnetIDs) == 0 {
		return errors.New("give vpcId and subnetIds")
	}
	for sort, ids := range map[string][]string{"vpc": {n.VpcID}, "subnet": n.SubnetIDs, "sg": n.SecurityGroupIDs} {
		for i, id := range ids {
			if !regexp.MustCompile(`^` + sort + `-[0-9a-f]+$`).MatchString(id) {
				return fmt.Errorf("%q is not an id such as %s-0a1b2c3d", id, sort)
			}
			if slices.Contains(ids[:i], id) {
				return fmt.Errorf("%s is given twice", id)
			}
		}
	}
	return nil
}

// within refers to the network by its ids, so that synthesis needs no account.
func (n network) within(stack awscdk.Stack) *infra.Network {
	var subnets []awsec2.ISubnet
	for _, id := range n.SubnetIDs {
		subnet := awsec2.Subnet_FromSubnetId(stack, &id, &id)
		awscdk.Annotations_Of(subnet).AcknowledgeWarning(new("@aws-cdk/aws-ec2:noSubnetRouteTableId"), nil)
		subnets = append(subnets, subnet)
	}
	var groups []awsec2.ISecurityGroup
	for _, id := range n.SecurityGroupIDs {
		groups = append(groups, awsec2.SecurityGroup_FromSecurityGroupId(stack, &id, &id, nil))
	}
	// The CDK demands a zone, though nothing here is placed by zone.
	vpc := awsec2.Vpc_FromVpcAttributes(stack, new("Vpc"), &awsec2.VpcAttributes{VpcId: &n.VpcID, AvailabilityZones: jsii.Strings("unused")})
	return &infra.Network{Vpc: vpc, Subnets: &awsec2.SubnetSelection{Subnets: &subnets}, SecurityGroups: groups}
}
