package sandboxtest

import (
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
)

// AddMember is the sandbox's, and fails the test on an error.
func (w *World) AddMember(name, account, region string) {
	w.t.Helper()
	w.check(w.Sandbox.AddMember(w.t.Context(), name, account, region))
}

// CreateCluster asks EKS for a cluster with default settings, as its owner
// would, and gives its ARN. It waits for nothing.
func (w *World) CreateCluster(account, region, name string, tags map[string]string) string {
	w.t.Helper()
	out, err := w.EKSIn(account, region).CreateCluster(w.t.Context(), &eks.CreateClusterInput{
		Name: &name, Tags: tags, RoleArn: new("arn:aws:iam::" + account + ":role/cluster"),
		ResourcesVpcConfig: &types.VpcConfigRequest{SubnetIds: []string{"subnet-a", "subnet-b"}},
	})
	w.check(err)
	return *out.Cluster.Arn
}
