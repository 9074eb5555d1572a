// Command outside is a project that imports Muster's constructs.
package main

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"

	"github.com/muster/muster/infra"
	"github.com/muster/muster/shared/cloudhsm"
)

func main() {
	defer jsii.Close()
	app := awscdk.NewApp(nil)
	plane := infra.NewControlPlane(awscdk.NewStack(app, new("platform"), nil), "Muster", infra.ControlPlaneProps{Prefix: "platform"})
	infra.NewHsmCluster(awscdk.NewStack(app, new("payments"), nil), "Hsm", infra.HsmClusterProps{
		Options: infra.Options{Name: "payments", ControlPlane: plane},
		Spec:    cloudhsm.Spec{HsmType: "hsm2m.medium", Mode: "FIPS", SubnetIDs: []string{"subnet-0a1b2c3d"}},
	})
	app.Synth(nil)
}
