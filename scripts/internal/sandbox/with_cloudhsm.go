package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/scripts/internal/sandbox/iam"
	"github.com/muster/muster/scripts/internal/sim"
	"github.com/muster/muster/scripts/internal/sim/acmpca"
	"github.com/muster/muster/scripts/internal/sim/awsrpc"
	"github.com/muster/muster/scripts/internal/sim/cloudhsm"
	"github.com/muster/muster/scripts/internal/sim/kms"
	"github.com/muster/muster/scripts/internal/sim/ssm"
	product "github.com/muster/muster/shared/cloudhsm"
)

// CloudHSMOptions adjusts the CloudHSM stand-in. Its clock and its read lag also
// serve Systems Manager and Private CA.
type CloudHSMOptions = cloudhsm.Options

// CloudHSM is the CloudHSM stand-in, and the services that sign, activate and keep keys in it.
type CloudHSM struct {
	*cloudhsm.Simulator
	SSM       *ssm.Simulator
	PrivateCA *acmpca.Simulator
	KMS       *kms.Simulator
	// Subnets are in three zones.
	Subnets []string
	// Instance is tagged for activation.
	Instance ssm.Instance
	// Authority is a private root CA, which no connection lists yet.
	Authority acmpca.Authority
}

const activationInstance = "i-0a1b2c3d4e5f60718"

func (s *Sandbox) startCloudHSM(context.Context) error {
	options := s.options.CloudHSM
	if options.Now == nil {
		options.Now = s.Now
	}
	options.MayListTags = func(c sim.Caller) bool {
		policy := s.IAM.Role(c.ARN).Policy
		return policy == nil || iam.Allows(policy, iam.Access{Action: "cloudhsm:ListTags", Resource: "arn:aws:cloudhsm:" + c.Region + ":" + c.Account + ":cluster/any"})
	}
	roots := map[string]func() string{
		"/sandbox/cloudhsm/aws-root":          func() string { root, _ := cloudhsm.Roots(); return root },
		"/sandbox/cloudhsm/manufacturer-root": func() string { _, root := cloudhsm.Roots(); return root },
	}
	hsm := cloudhsm.New(options)
	c := CloudHSM{
		Simulator: hsm,
		SSM:       ssm.New(ssm.Options{Now: options.Now, ReadLag: options.ReadLag, Parameters: roots}),
		PrivateCA: acmpca.New(acmpca.Options{Now: options.Now, IssueTime: time.Second}),
		KMS:       kms.New(hsm, options),
		Subnets:   []string{cloudhsm.SubnetA, cloudhsm.SubnetB, cloudhsm.SubnetC},
		Instance: ssm.Instance{
			ID: activationInstance, Tags: map[string]string{product.ActivationTag: s.Prefix},
			Run: (&ssm.Activator{HSM: hsm, ReadSecret: s.ReadAsInstance}).Run,
		},
		Authority: acmpca.Authority{ID: "0a1b2c3d-0000-4000-8000-000000000001", Lifetime: 10 * 365 * 24 * time.Hour},
	}
	c.SSM.PutInstance(c.Instance)
	c.PrivateCA.Add(c.Authority)
	s.CloudHSM = c
	s.serveAWS("cloudhsm", AWSService{Handler: hsm, Needs: s.cloudHSMNeeds})
	s.serveAWS("ssm", AWSService{Handler: c.SSM, Needs: s.commandNeeds})
	s.serveAWS("acm-pca", AWSService{Handler: c.PrivateCA, Operation: awsrpc.NameOf, Needs: privateCANeeds})
	s.env["SANDBOX_SUBNETS"] = strings.Join(c.Subnets, ",")
	s.env["SANDBOX_INSTANCE_ID"] = c.Instance.ID
	s.env["SANDBOX_PRIVATE_CA"] = c.Authority.ARN(Account, Region)
	return nil
}

// ReadAsInstance allows what the activation constructs do: an instance reads a
// password of its own account that is tagged for it, from a member account through its role.
func (s *Sandbox) ReadAsInstance(at sim.Caller, q ssm.SecretQuery) (ssm.Secret, error) {
	wantRole := ""
	if at.Account != Account {
		wantRole = "arn:aws:iam::" + Account + ":role/" + product.ReaderRoleName(s.Prefix, at.Account)
	}
	allowed := slices.ContainsFunc(product.PasswordsOf(s.Prefix, at.Account), func(pattern string) bool {
		return iam.Like("arn:aws:secretsmanager:*:"+Account+":secret:"+pattern, q.ARN)
	})
	tagged := s.Secrets.Tag(q.ARN, product.ReaderTag) == activationInstance
	if text, version, found := s.Secrets.Version(q.ARN, q.Version, q.Stage); found && tagged && q.Role == wantRole && allowed {
		return ssm.Secret{Version: version, Text: text}, nil
	}
	return ssm.Secret{}, fmt.Errorf("an instance in account %s may not read %s", at.Account, q.ARN)
}

// callersNetworkRights is the EC2 actions that CloudHSM needs of its caller, going
// by the authorization reference and the roles of AWS's CloudFormation sample.
var callersNetworkRights = func() map[string]string {
	const building = "CreateSecurityGroup AuthorizeSecurityGroupIngress AuthorizeSecurityGroupEgress RevokeSecurityGroupEgress DescribeSecurityGroups " +
		"DescribeSubnets CreateNetworkInterface DeleteNetworkInterface DescribeNetworkInterfaces"
	return map[string]string{
		"CreateCluster": building + " DeleteSecurityGroup RevokeSecurityGroupIngress",
		"CreateHsm":     building,
		"DeleteHsm":     "DeleteNetworkInterface DescribeNetworkInterfaces DescribeSecurityGroups RevokeSecurityGroupEgress",
		"DeleteCluster": "DeleteNetworkInterface DeleteSecurityGroup",
	}
}()

func (s *Sandbox) cloudHSMNeeds(c AWSCall) []iam.Access {
	var in struct {
		ClusterID, ResourceID, BackupID string
		TagList                         []cloudhsm.Tag
	}
	c.Decode(&in)
	needs := c.On("*")
	// IAM has no resource for DeleteHsm, though the call names a cluster.
	if id := cmp.Or(in.ClusterID, in.ResourceID, in.BackupID); id != "" && c.Operation != "DeleteHsm" {
		sort, _, _ := strings.Cut(id, "-")
		needs = c.On(c.ARN(sort + "/" + id))
	}
	needs[0].Keys = map[string][]string{}
	for _, tag := range in.TagList {
		needs[0].Keys["aws:RequestTag/"+tag.Key] = []string{tag.Value}
	}
	if c.Operation == "DeleteBackup" {
		for _, b := range s.CloudHSM.Backups() {
			for _, tag := range b.TagList {
				if b.ID == in.BackupID {
					needs[0].Keys["aws:ResourceTag/"+tag.Key] = []string{tag.Value}
				}
			}
		}
	}
	if c.Operation != "TagResource" && len(in.TagList) > 0 {
		needs = append(needs, iam.Access{Action: "cloudhsm:TagResource", Resource: needs[0].Resource, Keys: needs[0].Keys})
	}
	for action := range strings.FieldsSeq(callersNetworkRights[c.Operation]) {
		needs = append(needs, iam.Access{Action: "ec2:" + action, Resource: "*"})
	}
	return needs
}

func (s *Sandbox) commandNeeds(c AWSCall) []iam.Access {
	if c.Operation != "SendCommand" {
		return c.On("*")
	}
	var in struct {
		DocumentName string
		InstanceIDs  []string
	}
	c.Decode(&in)
	needs := c.On("arn:aws:ssm:" + c.Caller.Region + "::document/" + in.DocumentName)
	for _, id := range in.InstanceIDs {
		need := c.On("arn:aws:ec2:" + c.Caller.Region + ":" + c.Caller.Account + ":instance/" + id)[0]
		need.Keys = map[string][]string{}
		for key, value := range s.CloudHSM.SSM.TagsOf(id) {
			need.Keys["ssm:resourceTag/"+key] = []string{value}
		}
		needs = append(needs, need)
	}
	return needs
}

func privateCANeeds(c AWSCall) []iam.Access {
	var in struct{ CertificateAuthorityARN, TemplateARN string }
	_ = awsrpc.Decode(c.Request, &in) // the service itself refuses a malformed body
	needs := c.On(in.CertificateAuthorityARN)
	if in.TemplateARN != "" {
		needs[0].Keys = map[string][]string{"acm-pca:TemplateArn": {in.TemplateARN}}
	}
	return needs
}
