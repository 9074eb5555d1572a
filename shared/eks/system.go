// Package eks is the kind eks.Enrollment, which keeps a registration in Argo CD
// and Rancher for each EKS cluster that matches. It calls neither to write: it
// submits documents, and their own kinds do the rest.
package eks

import (
	"context"
	"fmt"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/fleet"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
)

const kindName = resource.EKSEnrollment

type enrollment struct{ fleet.Members }

type subject = fleet.Subject[spec]

// Kind describes eks.Enrollment.
func Kind() resource.Kind { return enrollment{}.Describe() }

// Driver runs it.
func Driver(members fleet.Members) provider.Driver { return provider.Bind(enrollment{members}.kind()) }

func (e enrollment) kind() fleet.Kind[spec, seen] {
	return fleet.Kind[spec, seen]{Source: e, Members: e.Members}
}

func (enrollment) Describe() resource.Kind {
	return resource.Kind{
		Name:             kindName,
		Doc:              "Registers every EKS cluster that matches in Argo CD and Rancher, across accounts and regions.",
		ConnectionSystem: connection.AWS,
		Spec:             resource.TypeOf[spec](),
		Outputs:          resource.TypeOf[outputs](),
		Members:          []string{fleet.ArgoCDCluster + "/", fleet.RancherCluster + "/"},
		Check:            check,
	}
}

// CheckConnection tests whether an AWS connection can list clusters.
func CheckConnection(members fleet.Members) func(context.Context, connection.Connection) []provider.Check {
	e := enrollment{members}
	return func(ctx context.Context, c connection.Connection) []provider.Check {
		if c.AllowsKind(kindName) != nil {
			return nil
		}
		names, err := listClusters(ctx, e.clientFor(c))
		if err != nil {
			return []provider.Check{{Message: fmt.Sprintf("%v; if the connection is not for EKS, list its kinds", err)}}
		}
		return []provider.Check{{OK: true, Message: fmt.Sprintf("EKS lists %s in %s", fleet.Count(len(names), "cluster"), e.placeOf(c))}}
	}
}
