package cloudhsm

import (
	"cmp"
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/cloudhsmv2"

	"github.com/muster/muster/shared/cloudhsm/declared"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
)

// The steps of a run.
const (
	StepCreate       = "create"
	StepAddHsm       = "add-hsm"
	StepSignCSR      = "sign-csr"
	StepInitialize   = "initialize"
	StepKeepAnchor   = "keep-anchor"
	StepActivate     = "activate"
	StepLockPassword = "lock-password"
	StepPinBackup    = "pin-backup"
	StepTag          = "tag"
	StepModify       = "modify"
	StepRemoveHsm    = "remove-hsm"
	StepDelete       = "delete"

	StepCheckUser        = "check-user"
	StepRunAsAdmin       = "run-as-admin"
	StepCommitPassword   = "commit-password"
	StepSharePassword    = "share-password"
	StepInheritPasswords = "inherit-passwords"

	StepReplicateSecrets = "replicate-secrets"
	StepCopyBackup       = "copy-backup"
	StepExpireCopies     = "expire-copies"

	StepConfigureKeyStore  = "configure-key-store"
	StepConnectKeyStore    = "connect-key-store"
	StepDisconnectKeyStore = "disconnect-key-store"
	StepDeleteKeyStore     = "delete-key-store"
)

// system is what the kinds share.
type system struct {
	provider.Services
	// unread holds, during one List, why a destination of backups could not be read.
	unread map[string]error
}

// kind is the cluster.
type kind struct{ system }

// System drives clusters, users and key stores.
func System(services provider.Services) provider.System {
	k := kind{system{Services: services}}
	kinds := []provider.Driver{provider.Bind(k), provider.Bind(userKind(k)), provider.Bind(storeKind(k))}
	return provider.System{ConnectionSystem: connection.AWS, Kinds: kinds, Check: k.checkConnection}
}

func (kind) Describe() resource.Kind { return declared.Cluster() }

func (k kind) Do(ctx context.Context, step provider.Step, s *subject) error {
	fillRollback(s)
	fillSource(s)
	switch step.Name {
	case StepCreate:
		return k.create(ctx, s)
	case StepAddHsm:
		return withArgs(ctx, step, s, k.addHsms)
	case StepSignCSR:
		return k.signCSR(ctx, s)
	case StepInitialize:
		return k.initialize(ctx, s)
	case StepKeepAnchor:
		return k.keepAnchor(ctx, s)
	case StepActivate:
		return withArgs(ctx, step, s, k.activate)
	case StepLockPassword:
		if s.Memory.Admin.Lent == nil {
			return k.lockPassword(ctx, s)
		}
	case StepPinBackup:
		return withArgs(ctx, step, s, k.pinBackup)
	case StepTag:
		return withArgs(ctx, step, s, k.tag)
	case StepModify:
		return withArgs(ctx, step, s, k.modify)
	case StepRemoveHsm:
		return withArgs(ctx, step, s, k.removeHsms)
	case StepDelete:
		return k.deleteCluster(ctx, s)
	case StepInheritPasswords:
		return k.inheritPasswords(ctx, s)
	case StepReplicateSecrets:
		return withArgs(ctx, step, s, k.replicateSecrets)
	case StepCopyBackup:
		return withArgs(ctx, step, s, k.copyBackup)
	case StepExpireCopies:
		return withArgs(ctx, step, s, k.expireCopies)
	}
	return k.doForUser(ctx, step, s.Context, &s.Memory.Admin, adminOf(s.ID))
}

func withArgs[Args any](ctx context.Context, step provider.Step, s *subject, do func(context.Context, *subject, Args) error) error {
	return provider.WithArgs(step, func(args Args) error { return do(ctx, s, args) })
}

func (k system) client(c connection.Connection) *cloudhsmv2.Client {
	return cloudhsmv2.NewFromConfig(k.AWSFor(c))
}

// account is where a connection's clusters are.
func (k system) account(c connection.Connection) string {
	return cmp.Or(accountOf(c.RoleARN), k.Deployment.Account)
}

func (k system) region(c connection.Connection) string { return cmp.Or(c.Region, k.Deployment.Region) }

// accountOf is empty for anything but an ARN.
func accountOf(text string) string {
	parsed, _ := arn.Parse(text)
	return parsed.AccountID
}

func (k kind) checkConnection(ctx context.Context, c connection.Connection) []provider.Check {
	if c.AllowsKind(KindName) != nil {
		return nil
	}
	if (c.AWSRoots == "") != (c.ManufacturerRoots == "") {
		return []provider.Check{{Message: "CloudHSM: awsRoots and manufacturerRoots go together; with only one, no CSR is signed"}}
	}
	if _, err := k.client(c).DescribeClusters(ctx, &cloudhsmv2.DescribeClustersInput{MaxResults: aws.Int32(1)}); err != nil {
		return []provider.Check{{Message: sortError("list CloudHSM clusters", err).Error()}}
	}
	return []provider.Check{{OK: true, Message: fmt.Sprintf("CloudHSM clusters in account %s can be listed", k.account(c))}}
}
