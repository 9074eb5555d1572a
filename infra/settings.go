package infra

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awskms"

	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/store"
)

// DefaultPrefix starts every AWS name of a deployment that names no other.
const DefaultPrefix = "muster"

// ControlPlaneProps are a deployment's settings. The zero value is a working one.
type ControlPlaneProps struct {
	// Prefix starts every AWS name, so that deployments can share an account.
	Prefix string
	// SweepInterval is the time between drift checks, in whole minutes. The
	// default is 10.
	SweepInterval time.Duration
	// DefaultTags go on the deployment's own resources, and on the AWS resources
	// that it makes for documents.
	DefaultTags map[string]string
	// SenderAccounts may put events on the bus, and so apply any document.
	SenderAccounts []string
	// MemberAccounts, and every account of MemberOrganization, may forward EKS's
	// events to the bus, and nothing else.
	MemberAccounts     []string
	MemberOrganization string
	// ConnectionRoleARNs are the only roles that the functions may assume; * matches
	// any text. The default is the roles, of any account, whose name starts with Prefix.
	ConnectionRoleARNs []string
	// Network places the functions that call Argo CD, Rancher and Kubernetes in a VPC.
	Network *Network
	// EncryptionKey encrypts the table, bus, queues, logs, topics and secrets.
	EncryptionKey awskms.IKey
	// LogRetentionDays defaults to 30.
	LogRetentionDays int
	// AuditRetentionDays is how long entries of the audit log are kept. The default is 400.
	AuditRetentionDays int
	// RetainedSigningKeyARN takes up the table and signing key that an earlier
	// deployment with this prefix left behind, instead of making new ones.
	RetainedSigningKeyARN string
	// Code defaults to Build.
	Code CodeProvider
}

// Network is where functions run when the systems have private endpoints.
type Network struct {
	Vpc awsec2.IVpc
	// Subnets defaults to the VPC's private ones.
	Subnets *awsec2.SubnetSelection
	// SecurityGroups defaults to one new group that allows all outbound traffic.
	SecurityGroups []awsec2.ISecurityGroup
}

func (props ControlPlaneProps) withDefaults() ControlPlaneProps {
	props.Prefix = cmp.Or(props.Prefix, DefaultPrefix)
	props.SweepInterval = cmp.Or(props.SweepInterval, 10*time.Minute)
	props.LogRetentionDays = cmp.Or(props.LogRetentionDays, 30)
	props.AuditRetentionDays = cmp.Or(props.AuditRetentionDays, store.DefaultAuditDays)
	if props.Code == nil {
		props.Code = Build
	}
	return props
}

var (
	// A role's name, PREFIX-FUNCTION-REGION, has to fit in 64 characters.
	validPrefix       = regexp.MustCompile(`^[a-z][a-z0-9-]{1,14}[a-z0-9]$`)
	validAccount      = regexp.MustCompile(`^\d{12}$`)
	validOrganization = regexp.MustCompile(`^o-[a-z0-9]{10,32}$`)
	validKeyARN       = regexp.MustCompile(`^arn:[a-z-]+:kms:[a-z0-9-]+:\d{12}:key/[a-z0-9-]+$`)
	validRoleARN      = regexp.MustCompile(`^arn:[a-z-]+:iam::(\d{12}|\*):role/[\w+=,.@/*-]+$`)
	validTagKey       = regexp.MustCompile(`^[\pL\pZ\pN_.:/=+@-]{1,128}$`)
	validTagValue     = regexp.MustCompile(`^[\pL\pZ\pN_.:/=+@-]{0,256}$`)
)

const (
	// A resource takes 50 tags, and a function's environment 4 KB.
	mostTags, longestTags = 40, 3000
	// A role's inline policies take 10 KB.
	longestRoleList = 4000
)

// Validate reports every setting that cannot work.
func (props ControlPlaneProps) Validate() error {
	props = props.withDefaults()
	var problems []error
	require := func(holds bool, format string, args ...any) {
		if !holds {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	require(matches(validPrefix, props.Prefix) && !strings.HasPrefix(props.Prefix, "aws") && props.Prefix != "default",
		"prefix %q: use 3 to 16 lower-case letters, digits and hyphens, from a letter to a letter or digit; AWS reserves default and aws...", props.Prefix)
	require(props.SweepInterval >= time.Minute && props.SweepInterval <= 24*time.Hour && props.SweepInterval%time.Minute == 0,
		"sweep interval %s: use whole minutes, from 1m to 24h", props.SweepInterval)
	for _, account := range slices.Concat(props.SenderAccounts, props.MemberAccounts) {
		require(matches(validAccount, account), "account %q: use its 12 digits", account)
	}
	require(props.MemberOrganization == "" || matches(validOrganization, props.MemberOrganization),
		"member organization %q: use its id, such as o-a1b2c3d4e5", props.MemberOrganization)
	require(props.RetainedSigningKeyARN == "" || matches(validKeyARN, props.RetainedSigningKeyARN),
		"retained signing key %q: use the key's ARN, from: aws kms describe-key --key-id alias/%s-signing", props.RetainedSigningKeyARN, props.Prefix)
	// An alias would do for the services, but in a policy it allows nothing.
	if key := props.EncryptionKey; key != nil {
		require(matches(validKeyARN, *key.KeyArn()) && !strings.Contains(*key.KeyArn(), ":alias/"), "encryption key %q: use the key itself, not an alias", *key.KeyArn())
	}
	for _, role := range props.ConnectionRoleARNs {
		require(matches(validRoleARN, role), "connection role %q: use a role's ARN, such as arn:aws:iam::*:role/%s-member-*", role, props.Prefix)
	}
	require(len(encode.JSON(props.ConnectionRoleARNs)) <= longestRoleList, "connection roles: a policy has room for %d characters of them; match several with *", longestRoleList)
	for _, key := range slices.Sorted(maps.Keys(props.DefaultTags)) {
		require(validTagKey.MatchString(key) && !strings.HasPrefix(strings.ToLower(key), "aws:") && matches(validTagValue, props.DefaultTags[key]),
			"default tag %q: use letters, digits, spaces and _.:/=+-@, up to 128 in a key and 256 in a value; AWS reserves aws:...", key)
	}
	require(len(props.DefaultTags) <= mostTags && len(encode.JSON(props.DefaultTags)) <= longestTags, "default tags: use at most %d, of %d bytes in all", mostTags, longestTags)
	require(props.AuditRetentionDays >= 1 && props.AuditRetentionDays <= 36_500, "audit retention of %d days: use 1 to 36500", props.AuditRetentionDays)
	retentions := []int{1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653}
	require(slices.Contains(retentions, props.LogRetentionDays), "log retention of %d days: CloudWatch takes one of %v", props.LogRetentionDays, retentions)
	require(props.Network == nil || props.Network.Vpc != nil, "network: name its VPC")
	return errors.Join(problems...)
}

// matches passes a token, whose value only CloudFormation knows.
func matches(pattern *regexp.Regexp, value string) bool {
	return pattern.MatchString(value) || isToken(value)
}
