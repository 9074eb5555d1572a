package infra

import (
	"reflect"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/muster/muster/functions"
)

// placeholders expands grants. Their ARNs are built from names and not from
// references, so a function may start the workflow that invokes it.
func placeholders(prefix, signingKey string) *strings.Replacer {
	return strings.NewReplacer(
		"${Prefix}", prefix,
		"${Partition}", *awscdk.Aws_PARTITION(),
		"${Region}", *awscdk.Aws_REGION(),
		"${Account}", *awscdk.Aws_ACCOUNT_ID(),
		"${SigningKey}", signingKey,
	)
}

// newRole makes a role that holds the grants and nothing else: what the CDK
// would add by itself is dropped.
func (p *ControlPlane) newRole(scope constructs.Construct, name string, assumedBy awsiam.IPrincipal, grants []functions.Grant, more ...statement) awsiam.IRole {
	role := awsiam.NewRole(scope, new("Role"), &awsiam.RoleProps{RoleName: p.globalName(name), AssumedBy: assumedBy})
	// Set as an override, the policy would be hidden from cdk-nag and other aspects.
	resource, _ := role.Node().DefaultChild().(awsiam.CfnRole)
	resource.SetPolicies([]any{&awsiam.CfnRole_PolicyProperty{PolicyName: new("grants"), PolicyDocument: p.policy(grants, more...)}})
	p.explainWildcards(resource, grants)
	return role.WithoutPolicyUpdates(nil)
}

// statement is an IAM statement as it stands in a template.
type statement = map[string]any

func (p *ControlPlane) policy(grants []functions.Grant, more ...statement) map[string]any {
	var statements []statement
	for _, grant := range grants {
		if slices.Contains(grant.Resources, functions.ConnectionRoleARN) && len(p.props.ConnectionRoleARNs) > 0 {
			grant.Resources = p.props.ConnectionRoleARNs
		}
		allow := p.statement("Allow", grant)
		if !slices.ContainsFunc(statements, func(other statement) bool { return reflect.DeepEqual(other, allow) }) {
			statements = append(statements, allow)
		}
	}
	return map[string]any{"Version": "2012-10-17", "Statement": append(statements, more...)}
}

func (p *ControlPlane) statement(effect string, grant functions.Grant) statement {
	s := statement{"Effect": effect, "Action": grant.Actions, "Resource": p.expand(grant.Resources)}
	conditions := map[string]map[string][]string{}
	for operator, keys := range grant.Conditions {
		conditions[operator] = map[string][]string{}
		for key, values := range keys {
			conditions[operator][key] = p.expand(values)
		}
	}
	if len(conditions) > 0 {
		s["Condition"] = conditions
	}
	return s
}

func (p *ControlPlane) expand(texts []string) []string {
	expanded := make([]string, len(texts))
	for i, text := range texts {
		expanded[i] = p.placeholders.Replace(text)
	}
	return expanded
}

// allowService makes a statement for the policy of a queue, topic or key.
func allowService(service string, resource *string, conditions map[string]any, actions ...string) awsiam.PolicyStatement {
	return awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Principals: &[]awsiam.IPrincipal{awsiam.NewServicePrincipal(&service, nil)},
		Actions:    jsii.Strings(actions...),
		Resources:  &[]*string{resource},
		Conditions: &conditions,
	})
}

func fromThisAccount() map[string]any {
	return map[string]any{"StringEquals": map[string]*string{"aws:SourceAccount": awscdk.Aws_ACCOUNT_ID()}}
}

// useEncryptionKey lets AWS services use the customer-managed key on a role's behalf.
func (p *ControlPlane) useEncryptionKey() []functions.Grant {
	if p.props.EncryptionKey == nil {
		return nil
	}
	var services []string
	for _, service := range []string{"dynamodb", "events", "secretsmanager", "sns", "sqs"} {
		services = append(services, service+".${Region}.amazonaws.com")
	}
	return []functions.Grant{{
		Actions:    []string{"kms:Decrypt", "kms:GenerateDataKey"},
		Resources:  []string{*p.props.EncryptionKey.KeyArn()},
		Conditions: map[string]map[string][]string{"StringEquals": {"kms:ViaService": services}},
	}}
}

// explainWildcards gives cdk-nag the reasons that the grants hold, unless one
// has a wildcard and no reason.
func (p *ControlPlane) explainWildcards(resource awscdk.CfnResource, grants []functions.Grant) {
	var reasons []string
	for _, grant := range grants {
		if !strings.Contains(strings.Join(slices.Concat(grant.Actions, grant.Resources), ""), "*") {
			continue
		}
		if grant.Wide == "" {
			return
		}
		if !slices.Contains(reasons, grant.Wide) {
			reasons = append(reasons, grant.Wide)
		}
	}
	if len(reasons) > 0 {
		explain(resource, "AwsSolutions-IAM5", strings.Join(reasons, " "))
	}
}

// explain records why one of cdk-nag's rules does not apply, in the metadata
// that cdk-nag reads, so that users of the constructs need not import it.
func explain(resource awscdk.CfnResource, rule, reason string) {
	resource.AddMetadata(new("cdk_nag"), map[string]any{
		"rules_to_suppress": []map[string]string{{"id": rule, "reason": reason}},
	})
}

func cfnOf(construct constructs.IConstruct) awscdk.CfnResource {
	resource, _ := construct.Node().DefaultChild().(awscdk.CfnResource)
	return resource
}
