package kube

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/failure"
)

const (
	shortWait = 5 * time.Second
	longWait  = 30 * time.Second
	// entryLag is far longer than an access entry takes to apply.
	entryLag = 2 * time.Minute
)

// eksCluster is a running cluster, as one resource reaches it.
type eksCluster struct {
	Endpoint
	EKSAccess
	via          connection.Connection
	aws          aws.Config
	api          *eks.Client
	takesEntries bool
	holder       holder
	// home is Muster's own account.
	home string
}

func (r Reach) connectionOf(ctx context.Context, access EKSAccess) (connection.Connection, error) {
	return r.connection(ctx, connection.AWS, access.ConnectionName())
}

func (r Reach) findInEKS(ctx context.Context, t Target) (*eksCluster, error) {
	access := *t.Access.EKS
	via, err := r.connectionOf(ctx, access)
	if err == nil && t.Address != "" {
		err = via.AllowsKind(t.Address.Kind())
	}
	if err != nil {
		return nil, err
	}
	c := &eksCluster{EKSAccess: access, via: via, aws: r.services.AWSFor(via), holder: holderOf(r.services.Deployment, t.Address), home: r.services.Deployment.Account}
	c.api = eks.NewFromConfig(c.aws)
	out, err := c.api.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &c.ClusterName})
	switch {
	case isNotFound(err):
		return nil, failure.Finalf("%s %w; check the name, the account and the region", c, ErrGone)
	case err != nil:
		return nil, SortAWSError("describe "+c.String(), err)
	}
	if err := c.read(out.Cluster); errors.Is(err, ErrUnreachable) && t.Address != "" {
		return nil, failure.ClusterDown(err)
	} else if err != nil {
		return nil, err
	}
	return c, t.allows(c.Endpoint, via)
}

func (c *eksCluster) String() string {
	return fmt.Sprintf("EKS cluster %s (connection %s, %s)", c.ClusterName, c.via.Name, c.aws.Region)
}

func (c *eksCluster) read(cluster *types.Cluster) (err error) {
	switch cluster.Status {
	case types.ClusterStatusActive, types.ClusterStatusUpdating:
	case types.ClusterStatusDeleting:
		return failure.Finalf("%s %w any more, as it is being deleted", c, ErrGone)
	case types.ClusterStatusFailed:
		return failure.Finalf("%w: %s is FAILED", ErrUnreachable, c)
	case types.ClusterStatusCreating:
		return failure.Busy(fmt.Errorf("%s %w", c, ErrCreating), longWait)
	default:
		return failure.Busy(fmt.Errorf("%s is %s", c, cluster.Status), longWait)
	}
	if cluster.Endpoint == nil || cluster.CertificateAuthority == nil {
		return failure.Finalf("%s has no endpoint, as it runs outside EKS; use access.kubeconfig", c)
	}
	c.Server, c.ARN = *cluster.Endpoint, aws.ToString(cluster.Arn)
	c.takesEntries = cluster.AccessConfig != nil && cluster.AccessConfig.AuthenticationMode != types.AuthenticationModeConfigMap
	if c.CA, err = base64.StdEncoding.DecodeString(aws.ToString(cluster.CertificateAuthority.Data)); err != nil {
		return failure.Finalf("read the CA of %s: %w", c, err)
	}
	return nil
}

func (r Reach) openInEKS(ctx context.Context, t Target) (*Client, error) {
	c, err := r.findInEKS(ctx, t)
	if err != nil {
		return nil, err
	}
	// Finding the role can take a call, and without an entry to make only a refusal needs it.
	self := sync.OnceValues(func() (string, error) { return c.callingRole(ctx) })
	var made *types.AccessEntry
	if c.takesEntries && c.CreatesEntries() {
		role, err := self()
		if err == nil {
			made, err = c.ensureEntry(ctx, role, nil)
		}
		if err != nil {
			return nil, err
		}
	}
	config := &rest.Config{WrapTransport: func(next http.RoundTripper) http.RoundTripper {
		return tokenTransport{next: next, cluster: c, conceal: r.services.Secrets.Conceal}
	}}
	client, err := r.newClient(c.Endpoint, config, func(refusal error) error {
		role, err := self()
		if err != nil {
			role = "Muster's role"
		}
		return c.explainRefusal(refusal, role, made, r.services.Now())
	})
	if err != nil || c.takesEntries || !c.EnableAccessEntries {
		return client, err
	}
	// The change cannot be undone, so it is not made where aws-auth lets Muster in.
	if apierrors.IsUnauthorized(client.call(http.MethodGet, "v1").Do(ctx).Error()) {
		return nil, c.enableEntries(ctx)
	}
	return client, nil
}

// explainRefusal sorts a 401 or 403. made is the role's entry, if it is Muster's.
func (c *eksCluster) explainRefusal(err error, role string, made *types.AccessEntry, now time.Time) error {
	switch {
	case made != nil && now.Sub(aws.ToTime(made.CreatedAt)) < entryLag:
		return failure.Busy(fmt.Errorf("waiting for the access entry of %s to apply: %w", role, err), shortWait)
	case made != nil:
		return failure.NoEffect(fmt.Errorf("%w; if %s was re-created, delete its access entry and Muster makes a new one", err, role))
	case !c.takesEntries:
		return failure.Finalf("%w; %s %w: set enableAccessEntries, or map %s to system:masters in its aws-auth ConfigMap", err, c, ErrConfigMapOnly, role)
	}
	return failure.Finalf("%w; give %s an access entry with AmazonEKSClusterAdminPolicy in %s", err, role, c)
}

// enableEntries starts a change that takes a while, so it never returns nil.
func (c *eksCluster) enableEntries(ctx context.Context) error {
	_, err := c.api.UpdateClusterConfig(ctx, &eks.UpdateClusterConfigInput{
		Name:         &c.ClusterName,
		AccessConfig: &types.UpdateAccessConfigRequest{AuthenticationMode: types.AuthenticationModeApiAndConfigMap},
	})
	switch failure.AWSCode(err) {
	case "ResourceInUseException":
	case "InvalidParameterException":
		// Another registration of this cluster may have made the change just now.
		return failure.NoEffect(SortAWSError("enable access entries in "+c.String(), err))
	default:
		if err != nil {
			return SortAWSError("enable access entries in "+c.String(), err)
		}
	}
	return failure.Busy(fmt.Errorf("waiting for %s to take access entries", c), longWait)
}

func isNotFound(err error) bool { return failure.AWSCode(err) == "ResourceNotFoundException" }
