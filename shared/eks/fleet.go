package eks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/kube"
)

const (
	accountsAtOnce = 16
	// EKS throttles each account at about ten reads a second.
	describesAtOnce = 4
	// An account and two targets that all hang must leave a step time for the rest.
	listTimeout = 30 * time.Second
)

// place is an account and a region.
type place struct{ account, region string }

func (p place) String() string { return "account " + p.account + ", " + p.region }

// clusterID tells a cluster from all others but its own earlier builds.
type clusterID struct {
	place
	name string
}

func (id clusterID) String() string { return fmt.Sprintf("%s (%s)", id.name, id.place) }

func parseClusterARN(text string) (clusterID, bool) {
	parsed, err := arn.Parse(text)
	name, isCluster := strings.CutPrefix(parsed.Resource, "cluster/")
	return clusterID{place{parsed.AccountID, parsed.Region}, name}, err == nil && parsed.Service == "eks" && isCluster
}

type cluster struct {
	clusterID
	arn, endpoint, ca string
	created           time.Time
	running           bool
	configMapOnly     bool
	tags              map[string]string
}

// account is what one connection showed.
type account struct {
	// place is zero if the connection itself could not be read.
	place
	connection string
	// allowsGrant refuses a role that the connection does not let into its clusters.
	allowsGrant func(roleARN string) error
	clusters    map[string]cluster
	// gone holds the names of which EKS said that there is no such cluster.
	gone map[string]bool
	// err means that clusters and gone may be incomplete.
	err error
}

func (e enrollment) placeOf(c connection.Connection) place {
	return place{cmp.Or(c.Account(), e.Deployment.Account), cmp.Or(c.Region, e.Deployment.Region)}
}

func (e enrollment) clientFor(c connection.Connection) *eks.Client {
	return eks.NewFromConfig(e.AWSFor(c))
}

// readFleet lists each place once. Known names the clusters that must be asked
// for even if the listing leaves them out.
func (e enrollment) readFleet(ctx context.Context, connections []string, known map[place][]string) []*account {
	var accounts []*account
	var group errgroup.Group
	group.SetLimit(accountsAtOnce)
	for _, name := range connections {
		c, err := e.Connection(ctx, connection.AWS, name)
		if err == nil {
			err = c.AllowsKind(kindName)
		}
		if err != nil {
			accounts = append(accounts, &account{connection: name, err: err})
			continue
		}
		a := e.accountOf(c)
		if slices.ContainsFunc(accounts, func(other *account) bool { return other.place == a.place }) {
			continue
		}
		accounts = append(accounts, a)
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, listTimeout)
			defer cancel()
			api := e.clientFor(c)
			names, err := listClusters(ctx, api)
			if err == nil {
				err = a.describe(ctx, api, append(names, known[a.place]...))
			}
			if a.err = err; err != nil {
				e.Log.Warn("could not read an account's clusters", "connection", name, "error", err)
			}
			return nil
		})
	}
	_ = group.Wait()
	return accounts
}

func (e enrollment) accountOf(c connection.Connection) *account {
	return &account{
		place: e.placeOf(c), connection: c.Name, clusters: map[string]cluster{}, gone: map[string]bool{},
		allowsGrant: func(roleARN string) error { return c.AllowsGrant(roleARN, e.Deployment.Account) },
	}
}

func listClusters(ctx context.Context, api eks.ListClustersAPIClient) ([]string, error) {
	var names []string
	for pages := eks.NewListClustersPaginator(api, &eks.ListClustersInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, kube.SortAWSError("list EKS clusters", err)
		}
		names = append(names, page.Clusters...)
	}
	return names, nil
}

// describe goes on past a cluster that it cannot read, so that the others join.
func (a *account) describe(ctx context.Context, api eks.DescribeClusterAPIClient, names []string) error {
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(describesAtOnce)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		group.Go(func() error {
			out, err := api.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &name})
			mu.Lock()
			defer mu.Unlock()
			switch {
			case failure.AWSCode(err) == "ResourceNotFoundException":
				a.gone[name] = true
			case err != nil:
				return kube.SortAWSError("describe EKS cluster "+name, err)
			default:
				a.clusters[name] = clusterOf(clusterID{a.place, name}, out.Cluster)
			}
			return nil
		})
	}
	return group.Wait()
}

func clusterOf(id clusterID, c *types.Cluster) cluster {
	return cluster{
		clusterID: id, arn: aws.ToString(c.Arn), tags: c.Tags, created: aws.ToTime(c.CreatedAt).UTC().Truncate(time.Millisecond),
		endpoint: aws.ToString(c.Endpoint), ca: aws.ToString(cmp.Or(c.CertificateAuthority, &types.Certificate{}).Data),
		configMapOnly: c.AccessConfig == nil || c.AccessConfig.AuthenticationMode == types.AuthenticationModeConfigMap,
		// An update does not take the API server away.
		running: c.Status == types.ClusterStatusActive || c.Status == types.ClusterStatusUpdating,
	}
}

// trouble explains err in words that stay the same from look to look. AWS's own
// name the calling function and the request, and would make every sweep write.
func (a *account) trouble() string {
	if a.place == (place{}) {
		return steady(a.err, "connection "+a.connection+" could not be read")
	}
	who := fmt.Sprintf("connection %s (%s)", a.connection, a.place)
	if errors.Is(a.err, kube.ErrRefused) {
		return who + " denies access; check its role's trust policy, external id and EKS rights, and the deployment's connectionRoleArns, with: muster doctor"
	}
	return who + " could not be read in full; the next sweep tries again, and muster doctor gives the cause"
}

// steady is a final error's text, which does not vary, or else otherwise.
func steady(err error, otherwise string) string {
	if failure.IsFinal(err) {
		return err.Error()
	}
	return otherwise
}
