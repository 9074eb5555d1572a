// Package kube reaches a Kubernetes cluster itself, by a kubeconfig or through
// EKS. Its errors are sorted with package failure.
package kube

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/muster/muster/shared/resource"
)

// Access is a document's spec.access.
type Access struct {
	EKS        *EKSAccess       `json:"eks,omitempty" doc:"Reach the cluster through EKS, with short-lived tokens."`
	Kubeconfig *resource.Secret `json:"kubeconfig,omitempty" doc:"A kubeconfig whose credentials are written in it."`
	Rancher    *RancherAccess   `json:"rancher,omitempty" doc:"Reach the cluster through Rancher, with a token for that cluster alone."`
}

// RancherAccess names a cluster in Rancher.
type RancherAccess struct {
	ClusterID  string `json:"clusterId" required:"true" doc:"The cluster's id in Rancher, such as c-m-4x7kq2wp."`
	Connection string `json:"connection,omitempty" doc:"The Rancher connection that holds the cluster. Default: default."`
}

// EKSAccess names an EKS cluster.
type EKSAccess struct {
	ClusterName         string `json:"clusterName" required:"true" doc:"The cluster's name in EKS."`
	Connection          string `json:"connection,omitempty" doc:"The AWS connection that holds the cluster. Default: default."`
	CreateAccessEntries *bool  `json:"createAccessEntries,omitempty" doc:"Make the access entries that are missing, and remove them on delete. Default: true."`
	EnableAccessEntries bool   `json:"enableAccessEntries,omitempty" doc:"Move a cluster in CONFIG_MAP mode to API_AND_CONFIG_MAP, which EKS cannot undo."`
}

// ConnectionName is connection, or its default.
func (a EKSAccess) ConnectionName() string { return cmp.Or(a.Connection, resource.DefaultConnection) }

// CreatesEntries is createAccessEntries, or its default.
func (a EKSAccess) CreatesEntries() bool {
	return a.CreateAccessEntries == nil || *a.CreateAccessEntries
}

// ConnectionName is connection, or its default.
func (a RancherAccess) ConnectionName() string {
	return cmp.Or(a.Connection, resource.DefaultConnection)
}

// SameCluster reports whether two accesses name one cluster, whatever they allow there.
func (a Access) SameCluster(other Access) bool {
	if a.Rancher != nil && other.Rancher != nil {
		return a.Rancher.ClusterID == other.Rancher.ClusterID && a.Rancher.ConnectionName() == other.Rancher.ConnectionName()
	}
	if a.EKS == nil || other.EKS == nil {
		return a.Kubeconfig != nil && other.Kubeconfig != nil && *a.Kubeconfig == *other.Kubeconfig
	}
	return a.EKS.ClusterName == other.EKS.ClusterName && a.EKS.Connection == other.EKS.Connection
}

// DirectAccessType describes Access without rancher, for a cluster that Rancher has yet to reach.
var DirectAccessType = func() *resource.Type {
	direct := *resource.TypeOf[Access]()
	direct.Fields = slices.DeleteFunc(slices.Clone(direct.Fields), func(f resource.Field) bool { return f.Name == "rancher" })
	return &direct
}()

const longestClusterName = 100

var (
	clusterName = regexp.MustCompile(`^[0-9A-Za-z][A-Za-z0-9_-]*$`)
	rancherID   = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)
)

func (a Access) ways() (n int) {
	for _, given := range []bool{a.EKS != nil, a.Kubeconfig != nil, a.Rancher != nil} {
		if given {
			n++
		}
	}
	return n
}

// Check refuses what cannot work, calling nothing. No access at all is fine.
func (a *Access) Check() error {
	switch {
	case a == nil:
		return nil
	case a.ways() != 1:
		return resource.Problem{Field: "spec.access", Cause: "give exactly one of eks and kubeconfig or, for an argocd.Cluster, rancher"}
	case a.Rancher != nil && !rancherID.MatchString(a.Rancher.ClusterID):
		return resource.Problem{Field: "spec.access.rancher.clusterId", Cause: "give the cluster's id in Rancher, such as c-m-4x7kq2wp; `muster import rancher.Cluster` lists them"}
	case a.EKS == nil:
		return nil
	case !clusterName.MatchString(a.EKS.ClusterName) || len(a.EKS.ClusterName) > longestClusterName:
		return resource.Problem{Field: "spec.access.eks.clusterName", Cause: "give the cluster's name, not its ARN: up to 100 letters, digits, dashes and underscores"}
	case a.EKS.EnableAccessEntries && !a.EKS.CreatesEntries():
		return resource.Problem{Field: "spec.access.eks.enableAccessEntries", Cause: "is of no use while createAccessEntries is false; remove one of them"}
	}
	return nil
}
