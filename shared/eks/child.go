package eks

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/muster/muster/shared/argocd"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/fleet"
	"github.com/muster/muster/shared/kube"
	"github.com/muster/muster/shared/resource"
)

// A child says in its annotations which cluster it is for, and which build of
// it, so an enrollment has no list of its own that could get out of step.
const (
	clusterKey = fleet.EKSClusterKey
	createdKey = "muster.dev/eks-created"
)

const (
	argoCDCluster  = fleet.ArgoCDCluster
	rancherCluster = fleet.RancherCluster
)

// target is an Argo CD or a Rancher that clusters are registered in.
type target struct{ kind, connection string }

func (t target) system() string { return resource.Address(t.kind).System() }

func (t target) String() string { return string(connection.KeyOf(t.system(), t.connection)) }

func (s spec) targets() []target {
	var targets []target
	if s.ArgoCD != nil {
		targets = append(targets, target{argoCDCluster, cmp.Or(s.ArgoCD.Connection, resource.DefaultConnection)})
	}
	if s.Rancher != nil {
		targets = append(targets, target{rancherCluster, cmp.Or(s.Rancher.Connection, resource.DefaultConnection)})
	}
	return targets
}

// addressOf is NAME-ACCOUNT-REGION, and -CONNECTION for any but the default. It never depends on which other clusters exist.
func (t target) addressOf(id clusterID) resource.Address {
	parts := []string{id.name, id.account, id.region}
	if t.connection != resource.DefaultConnection {
		parts = append(parts, t.connection)
	}
	return resource.AddressOf(t.kind, fleet.NameOf(parts...))
}

func (s spec) addressesOf(id clusterID) (addresses []resource.Address) {
	for _, t := range s.targets() {
		addresses = append(addresses, t.addressOf(id))
	}
	return addresses
}

func (c cluster) facts() fleet.Facts {
	facts := fleet.Facts{
		fleet.Name: c.name, fleet.Account: c.account, fleet.Region: c.region, fleet.ARN: c.arn, fleet.Server: c.endpoint,
		fleet.Version: c.version, fleet.VPC: c.vpc, fleet.OIDCIssuer: c.issuer,
	}
	facts.Add(fleet.Tags, c.tags)
	return facts
}

// bridgeAnnotations are those that GitOps Bridge's ApplicationSets read, and two more of their sort.
var bridgeAnnotations = map[string]string{
	"aws_cluster_name": fleet.Name, "aws_account_id": fleet.Account, "aws_region": fleet.Region, "aws_vpc_id": fleet.VPC,
	"aws_oidc_issuer": fleet.OIDCIssuer, "kubernetes_version": fleet.Version,
}

// childSpecFor registers a cluster that is reached through the connection via. Role is the one that Argo CD assumes.
func (s spec) childSpecFor(t target, c cluster, via, rancherID string) (_ json.RawMessage, role string, err error) {
	access := kube.Access{EKS: &kube.EKSAccess{
		ClusterName: c.name, Connection: via, CreateAccessEntries: s.CreateAccessEntries, EnableAccessEntries: s.enablesAccessEntries(),
	}}
	base := fleet.Naming{Labels: s.labels(c.tags), Annotations: map[string]string{clusterKey: c.arn, createdKey: c.build()}}
	facts := c.facts()
	facts[fleet.RancherID] = rancherID
	facts.Add(fleet.Labels, base.Labels)
	if t.kind == rancherCluster {
		filled, err := s.Rancher.Fill(facts, base, fleet.DNSText)
		return encode.JSON(struct {
			fleet.Naming
			Access kube.Access `json:"access"`
		}{filled, access}), "", err
	}
	for key, fact := range bridgeAnnotations {
		if facts[fact] != "" {
			base.Annotations[key] = facts[fact]
		}
	}
	filled, err := s.ArgoCD.Fill(facts, base, nil)
	role, noRole := facts.Fill(s.ArgoCD.rolePattern(), nil)
	child := s.ArgoCD.Spec(filled, access)
	if role != "" {
		child.Config.AWSAuth = &argocd.AWSAuth{ClusterName: c.name, RoleARN: role}
	}
	return encode.JSON(child), role, cmp.Or(err, noRole)
}

func (c cluster) build() string { return c.created.Format(time.RFC3339Nano) }

// registration is a stored argocd.Cluster or rancher.Cluster, whoever owns it.
type registration struct {
	fleet.Member
	target target
	// guarded says that Applications can hold up its delete.
	guarded bool
	// role is the one that Argo CD assumes, and via the AWS connection.
	role, via string

	cluster clusterID
	created time.Time
}

func registrationOf(m fleet.Member) registration {
	// Rancher has the metadata at the top. Only other people's documents hold references, or lack the annotations.
	var child struct {
		argocd.Spec
		Annotations map[string]string
	}
	_ = json.Unmarshal(m.Spec, &child)
	reg := registration{Member: m, target: target{m.Kind, m.Connection}, guarded: m.Kind == argoCDCluster && !child.OrphanApplications}
	if child.Config.AWSAuth != nil {
		reg.role = child.Config.AWSAuth.RoleARN
	}
	if child.Access != nil && child.Access.EKS != nil {
		reg.via = child.Access.EKS.Connection
	}
	reg.cluster, _ = parseClusterARN(cmp.Or(child.Metadata.Annotations[clusterKey], child.Annotations[clusterKey]))
	reg.created, _ = time.Parse(time.RFC3339Nano, cmp.Or(child.Metadata.Annotations[createdKey], child.Annotations[createdKey]))
	return reg
}
