package eks

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/muster/muster/scripts/internal/sim"
	"github.com/muster/muster/scripts/internal/sim/kube"
)

// The states of a cluster.
const (
	creating = "CREATING"
	active   = "ACTIVE"
	updating = "UPDATING"
	deleting = "DELETING"
)

// The authentication modes, in the only order that a cluster can pass through.
const (
	configMapOnly = "CONFIG_MAP"
	apiOnly       = "API"
)

const (
	longestName    = 100
	defaultVersion = "1.34"
)

var (
	modes       = []string{configMapOnly, "API_AND_CONFIG_MAP", apiOnly}
	clusterName = regexp.MustCompile(`^[0-9A-Za-z][A-Za-z0-9_-]*$`)
)

type accessConfig struct {
	AuthenticationMode string `json:"authenticationMode"`
	CreatorIsAdmin     *bool  `json:"bootstrapClusterCreatorAdminPermissions,omitempty"`
}

// request holds what CreateCluster takes and DescribeCluster gives back.
type request struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	RoleARN string `json:"roleArn"`
	Network struct {
		SubnetIDs []string `json:"subnetIds"`
		VPCID     string   `json:"vpcId,omitempty"`
	} `json:"resourcesVpcConfig"`
	AccessConfig accessConfig      `json:"accessConfig"`
	Tags         map[string]string `json:"tags"`
	Token        string            `json:"clientRequestToken,omitempty"`
}

type cluster struct {
	request
	ARN       string  `json:"arn"`
	Status    string  `json:"status"`
	CreatedAt float64 `json:"createdAt"`
	Endpoint  string  `json:"endpoint,omitempty"`
	CA        trust   `json:"certificateAuthority"`
	Identity  struct {
		OIDC struct {
			Issuer string `json:"issuer"`
		} `json:"oidc"`
	} `json:"identity,omitzero"`

	id      string
	creator sim.Caller
	entries map[string]*accessEntry // by principal
	updates map[string]*update
	api     *kube.Cluster

	authorities []authority
	signingCA   []byte
}

type update struct {
	ID        string  `json:"id"`
	Status    string  `json:"status"`
	Type      string  `json:"type"`
	CreatedAt float64 `json:"createdAt"`
}

type clusterReply struct {
	Cluster *cluster `json:"cluster"`
}

type updateReply struct {
	Update *update `json:"update"`
}

// ARN is the ARN that a cluster of this name has.
func ARN(account, region, name string) string {
	return fmt.Sprintf("arn:aws:eks:%s:%s:cluster/%s", region, account, name)
}

func (s *Simulator) clusterOf(c call) (*cluster, error) {
	found, ok := s.clusters[ARN(c.caller.Account, c.caller.Region, c.PathValue("name"))]
	if !ok {
		return nil, notFound("No cluster found for name: " + c.PathValue("name") + ".")
	}
	return found, nil
}

func (r request) check() error {
	switch {
	case !clusterName.MatchString(r.Name) || len(r.Name) > longestName:
		return invalid("The name parameter contains invalid characters. It should begin with letter or digit and can have any of the following characters: the set of Unicode letters, digits, hyphens and underscores.")
	case !strings.Contains(r.RoleARN, ":role/"):
		return invalid("Role with arn: %s, could not be assumed because it does not exist or the trusted entity is not correct", r.RoleARN)
	case len(r.Network.SubnetIDs) < 2:
		return invalid("Subnets specified must be in at least two different AZs")
	case !slices.Contains(modes, r.AccessConfig.AuthenticationMode):
		return invalid("authenticationMode must be one of %v", modes)
	case r.AccessConfig.AuthenticationMode == configMapOnly && !r.creatorIsAdmin():
		return invalid("bootstrapClusterCreatorAdminPermissions must be true if cluster authentication mode is set to CONFIG_MAP")
	}
	return checkTags(r.Tags)
}

func (r request) creatorIsAdmin() bool {
	return r.AccessConfig.CreatorIsAdmin == nil || *r.AccessConfig.CreatorIsAdmin
}

func (s *Simulator) createCluster(c call) (any, error) {
	r := request{AccessConfig: accessConfig{AuthenticationMode: configMapOnly}}
	if err := c.decode(&r); err != nil {
		return nil, err
	}
	if err := r.check(); err != nil {
		return nil, err
	}
	if twin, ok := s.clusters[ARN(c.caller.Account, c.caller.Region, r.Name)]; ok {
		if r.Token != "" && r.Token == twin.Token {
			return clusterReply{twin}, nil
		}
		return nil, inUse("Cluster already exists with name: " + r.Name)
	}
	made := s.add(c.caller, r)
	s.recordCall(c, "CreateCluster", r, clusterReply{made})
	s.announce(made, "Creation Started")
	s.later(createTime, func() {
		s.activate(made)
		s.announce(made, "Creation Succeeded")
	})
	return clusterReply{made}, nil
}

func (s *Simulator) add(creator sim.Caller, r request) *cluster {
	c := &cluster{
		request: r, ARN: ARN(creator.Account, creator.Region, r.Name), Status: creating, CreatedAt: epoch(),
		id: strings.ToUpper(strings.ReplaceAll(uuid.NewString(), "-", "")), creator: creator,
		entries: map[string]*accessEntry{}, updates: map[string]*update{},
	}
	c.Version, c.Network.VPCID = cmp.Or(r.Version, defaultVersion), "vpc-0"+strings.ToLower(c.id[:16])
	c.Tags = map[string]string{}
	maps.Copy(c.Tags, r.Tags)
	s.clusters[c.ARN] = c
	return c
}

func (s *Simulator) activate(c *cluster) {
	options := s.options.Kube
	options.Authenticate = func(token string) (kube.User, bool) {
		if user, ok := s.authenticate(c, token); ok || s.options.Kube.Authenticate == nil {
			return user, ok
		}
		return s.options.Kube.Authenticate(token)
	}
	c.api = kube.New(options)
	c.Status, c.Endpoint = active, s.options.EndpointURL+"/"+c.id
	c.addAuthority(options.CA)
	c.Identity.OIDC.Issuer = fmt.Sprintf("https://oidc.eks.%s.amazonaws.com/id/%s", c.creator.Region, c.id)
	c.enterCreator()
	s.serving[c.id] = c
}

func (s *Simulator) listClusters(c call) (any, error) {
	var names []string
	for arn, found := range s.clusters {
		if arn == ARN(c.caller.Account, c.caller.Region, found.Name) {
			names = append(names, found.Name)
		}
	}
	return s.page(c, "clusters", names)
}

func (s *Simulator) describeCluster(c call) (any, error) {
	found, err := s.clusterOf(c)
	return clusterReply{found}, err
}

func (s *Simulator) deleteCluster(c call) (any, error) {
	found, err := s.clusterOf(c)
	switch {
	case err != nil || found.Status == deleting:
		return clusterReply{found}, err
	case found.Status != active:
		return nil, inUse("Cannot delete because cluster " + found.Name + " currently has an update in progress")
	}
	found.Status = deleting
	delete(s.serving, found.id)
	s.recordCall(c, "DeleteCluster", map[string]string{"name": found.Name}, clusterReply{found})
	s.announce(found, "Deletion Started")
	s.later(deleteTime, func() {
		if s.clusters[found.ARN] == found {
			delete(s.clusters, found.ARN)
		}
		s.announce(found, "Deletion Succeeded")
	})
	return clusterReply{found}, nil
}

func (s *Simulator) updateClusterConfig(c call) (any, error) {
	var r request
	found, err := s.clusterOf(c)
	if err := cmp.Or(err, c.decode(&r)); err != nil {
		return nil, err
	}
	from, to := found.AccessConfig.AuthenticationMode, r.AccessConfig.AuthenticationMode
	switch {
	case to == "":
		return nil, &apiError{http.StatusBadRequest, "InvalidRequestException", "The EKS simulator updates only accessConfig.authenticationMode."}
	case found.Status != active:
		return nil, inUse("Cannot AccessConfigUpdate because cluster " + found.Name + " currently has an update in progress")
	case slices.Index(modes, to) != slices.Index(modes, from)+1:
		return nil, invalid("Unsupported authentication mode update from %s to %s", from, to)
	}
	change := &update{ID: uuid.NewString(), Status: "InProgress", Type: "AccessConfigUpdate", CreatedAt: epoch()}
	found.updates[change.ID], found.Status = change, updating
	s.announce(found, "Update Started")
	s.later(updateTime, func() {
		change.Status, found.Status, found.AccessConfig.AuthenticationMode = "Successful", active, to
		if from == configMapOnly {
			found.enterCreator()
		}
		s.announce(found, "Update Succeeded")
	})
	return updateReply{change}, nil
}

func (s *Simulator) describeUpdate(c call) (any, error) {
	found, err := s.clusterOf(c)
	if err != nil {
		return nil, err
	}
	change, ok := found.updates[c.PathValue("id")]
	if !ok {
		return nil, notFound("No update found for ID: " + c.PathValue("id"))
	}
	return updateReply{change}, nil
}
