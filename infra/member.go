package infra

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/muster/muster/functions"
	"github.com/muster/muster/functions/cloudhsm"
	"github.com/muster/muster/shared/eks"
)

// MemberAccountProps say which deployment an account admits, and to what.
type MemberAccountProps struct {
	// MusterAccount and MusterRegion are where the control plane is.
	MusterAccount, MusterRegion string
	// Prefix is the control plane's.
	Prefix string
	// ExternalID must also be in the connection that names the role.
	ExternalID string
	// EKS lets Muster list this account's clusters and make itself their
	// administrator, and forwards their events.
	EKS bool
	// NoEvents leaves the forwarding out, for NewMemberEvents to make in another stack. The role
	// then stands even if Muster's bus refuses this account.
	NoEvents bool
	// CloudHSM lets Muster manage this account's HSM clusters.
	CloudHSM bool
}

// MemberAccount is what one region of an account needs for an AWS connection to
// lead to it.
type MemberAccount struct {
	// Construct is the parent of all its resources.
	Construct constructs.Construct
	// Role is the connection's roleArn: PREFIX-member-REGION.
	Role awsiam.IRole

	eks, cloudHSM constructs.Construct
}

// NewMemberAccount declares the role and the forwarding of events. Like any
// construct, it panics on settings that cannot work.
func NewMemberAccount(scope constructs.Construct, id string, props MemberAccountProps) *MemberAccount {
	props.Prefix = cmp.Or(props.Prefix, DefaultPrefix)
	if err := props.validate(); err != nil {
		panic(err)
	}
	m := &MemberAccount{Construct: constructs.NewConstruct(scope, &id)}
	roles := namedAfter(props.Prefix)
	// The account alone would admit every role in it that learns the external id.
	functionRoles := fmt.Sprintf("arn:%s:iam::%s:role/%s-*-%s", *awscdk.Aws_PARTITION(), props.MusterAccount, props.Prefix, props.MusterRegion)
	role := awsiam.NewRole(m.Construct, new("Role"), &awsiam.RoleProps{
		RoleName: roles.globalName("member"),
		AssumedBy: awsiam.NewAccountPrincipal(props.MusterAccount).WithConditions(&map[string]any{
			"StringEquals": map[string]string{"sts:ExternalId": props.ExternalID},
			"ArnLike":      map[string]string{"aws:PrincipalArn": functionRoles},
		}),
	})
	m.Role = role
	allow := func(name string, grants []functions.Grant) constructs.Construct {
		part := constructs.NewConstruct(m.Construct, &name)
		policy := awsiam.NewCfnRolePolicy(part, new("Policy"), &awsiam.CfnRolePolicyProps{RoleName: role.RoleName(), PolicyName: &name, PolicyDocument: roles.policy(grants)})
		roles.explainWildcards(policy, grants)
		return part
	}
	if props.CloudHSM {
		m.cloudHSM = allow("CloudHSM", cloudhsm.MemberGrants())
	}
	if props.EKS {
		m.eks = allow("EKS", functions.MemberEKS())
		if !props.NoEvents {
			forwardEvents(m.eks, props)
		}
	}
	return m
}

// NewMemberEvents declares only the forwarding of EKS's events. Of the settings, it needs where the control plane is.
func NewMemberEvents(scope constructs.Construct, id string, props MemberAccountProps) constructs.Construct {
	props.Prefix = cmp.Or(props.Prefix, DefaultPrefix)
	if err := props.validatePlace(); err != nil {
		panic(err)
	}
	events := constructs.NewConstruct(scope, &id)
	forwardEvents(events, props)
	return events
}

func namedAfter(prefix string) *ControlPlane {
	return &ControlPlane{props: ControlPlaneProps{Prefix: prefix}, placeholders: placeholders(prefix, "")}
}

func (props MemberAccountProps) validatePlace() error {
	switch {
	case !matches(validAccount, props.MusterAccount):
		return fmt.Errorf("MusterAccount %q: use the account's 12 digits", props.MusterAccount)
	case props.MusterRegion == "":
		return errors.New("MusterRegion: name the control plane's region")
	case !matches(validPrefix, props.Prefix):
		return fmt.Errorf("prefix %q: use the control plane's", props.Prefix)
	}
	return nil
}

func (props MemberAccountProps) validate() error {
	switch {
	case len(props.ExternalID) < 2:
		return errors.New("ExternalID: give the one that the connection has")
	case !props.EKS && !props.CloudHSM:
		return errors.New("set EKS, CloudHSM or both, or the role allows nothing")
	}
	return props.validatePlace()
}

func forwardEvents(scope constructs.Construct, props MemberAccountProps) {
	bus := fmt.Sprintf("arn:%s:events:%s:%s:event-bus/%s", *awscdk.Aws_PARTITION(), props.MusterRegion, props.MusterAccount, props.Prefix)
	sender := namedAfter(props.Prefix).newRole(scope, "member-events", awsiam.NewServicePrincipal(new("events.amazonaws.com"), &awsiam.ServicePrincipalOpts{
		Conditions: &map[string]any{"StringEquals": map[string]*string{"aws:SourceAccount": awscdk.Aws_ACCOUNT_ID()}},
	}), []functions.Grant{{Actions: []string{"events:PutEvents"}, Resources: []string{bus}}})
	for i, text := range eks.EventPatterns() {
		var pattern map[string]any
		if err := json.Unmarshal([]byte(text), &pattern); err != nil {
			panic(err)
		}
		awsevents.NewCfnRule(scope, new(fmt.Sprint("Rule", i)), &awsevents.CfnRuleProps{
			EventPattern: pattern,
			Targets:      []any{&awsevents.CfnRule_TargetProperty{Id: new("Muster"), Arn: &bus, RoleArn: sender.RoleArn()}},
		})
	}
}
