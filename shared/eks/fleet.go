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
	"github.com/muster/muster/shared/fleet"
	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/provider"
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

// focus is the cluster as a run's focus holds it.
func (id clusterID) focus() string {
	return "arn:aws:eks:" + id.region + ":" + id.account + ":cluster/" + id.name
}

func parseClusterARN(text string) (clusterID, bool) {
	parsed, err := arn.Parse(text)
	name, isCluster := strings.CutPrefix(parsed.Resource, "cluster/")
	return clusterID{place{parsed.AccountID, parsed.Region}, name}, err == nil && parsed.Service == "eks" && isCluster
}

type cluster struct {
	clusterID
	arn, endpoint, ca    string
	version, vpc, issuer string
	created              time.Time
	running              bool
	configMapOnly        bool
	tags                 map[string]string
}

// account is what one connection showed.
type account struct {
	// place is zero if the connection itself could not be read.
	place
	connection string
	via        connection.Connection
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

// accountsOf gives an account for each place that some names or patterns lead to, and for each that leads nowhere.
func (e enrollment) accountsOf(patterns []string, connections []connection.Connection) (accounts []*account) {
	placed := map[place]bool{}
	for _, pattern := range patterns {
		err := provider.NoConnection(connection.KeyOf(connection.AWS, pattern))
		isPattern := strings.Contains(pattern, "*")
		if isPattern {
			err = failure.Finalf("no AWS connection that allows %s matches %q; muster connections lists them", kindName, pattern)
		}
		for _, c := range connections {
			if c.System != connection.AWS || !covers([]string{pattern}, c.Name) || isPattern && c.AllowsKind(kindName) != nil {
				continue
			}
			if err = c.AllowsKind(kindName); err == nil && !placed[e.placeOf(c)] {
				placed[e.placeOf(c)], accounts = true, append(accounts, e.accountOf(c))
			}
		}
		if err != nil {
			accounts = append(accounts, &account{connection: pattern, err: err})
		}
	}
	return accounts
}

// readAccounts describes the clusters that known names and, if whole, all that the accounts list.
func (e enrollment) readAccounts(ctx context.Context, accounts []*account, known map[place][]string, whole bool) {
	var group errgroup.Group
	group.SetLimit(accountsAtOnce)
	for _, a := range accounts {
		if a.err != nil {
			continue
		}
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, listTimeout)
			defer cancel()
			api := e.clientFor(a.via)
			var names []string
			if whole {
				names, a.err = listClusters(ctx, api)
			}
			if a.err == nil {
				a.err = a.describe(ctx, api, append(names, known[a.place]...))
			}
			if a.err != nil {
				e.Log.Warn("could not read an account's clusters", "connection", a.connection, "error", a.err)
			}
			return nil
		})
	}
	_ = group.Wait()
}

func (e enrollment) accountOf(c connection.Connection) *account {
	return &account{
		place: e.placeOf(c), connection: c.Name, via: c, clusters: map[string]cluster{}, gone: map[string]bool{},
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
	identity := cmp.Or(c.Identity, &types.Identity{})
	return cluster{
		version: aws.ToString(c.Version), vpc: aws.ToString(cmp.Or(c.ResourcesVpcConfig, &types.VpcConfigResponse{}).VpcId),
		issuer:    aws.ToString(cmp.Or(identity.Oidc, &types.OIDC{}).Issuer),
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
		return fleet.Steady(a.err, "connection "+a.connection+" could not be read")
	}
	who := fmt.Sprintf("connection %s (%s)", a.connection, a.place)
	if errors.Is(a.err, kube.ErrRefused) {
		return who + " denies access; check its role's trust policy, external id and EKS rights, and the deployment's connectionRoleArns, with: muster doctor"
	}
	return who + " could not be read in full; the next sweep tries again, and muster doctor gives the cause"
}
