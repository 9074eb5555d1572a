package cli

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/scripts/internal/sim/rancher"
	"github.com/muster/muster/shared/resource"
)

//go:embed demo_fleet.yaml
var sampleDocuments string

// sampleTrouble is what cannot go through: a Secret that was never stored, and an HSM that waits for a signature.
const sampleTrouble = `
kind: rancher.Secret
name: search-api-key
spec:
  projectId: {fromResource: rancher.Project/search.data-us-222233334444-us-east-1, output: id}
  data: {key: {fromSecret: muster/inputs/search-api}}
---
kind: cloudhsm.Cluster
name: signing
spec: {hsmType: hsm2m.medium, mode: FIPS, subnetIds: [SUBNETS], hsmCount: 1, certificateAuthority: {offline: true}}`

type sampleAccount struct{ connection, id, region string }

var (
	europe  = sampleAccount{"europe", "111122223333", "eu-west-1"}
	america = sampleAccount{"america", "222233334444", "us-east-1"}
	staging = sampleAccount{"staging", "333344445555", "eu-west-1"}
)

type sampleCluster struct {
	sampleAccount
	name, env, tier, version string
}

var sampleClusters = []sampleCluster{
	{europe, "shop-eu-1", "prod", "shop", "1.34"}, {europe, "shop-eu-2", "prod", "shop", "1.33"}, {europe, "data-eu", "prod", "data", "1.33"},
	{america, "shop-us-1", "prod", "shop", "1.34"}, {america, "shop-us-2", "prod", "shop", "1.33"}, {america, "data-us", "prod", "data", "1.32"},
	{staging, "shop-stage", "stage", "shop", "1.34"}, {staging, "data-stage", "stage", "data", "1.34"},
}

func (c sampleCluster) member(of resource.Address) resource.Address {
	return resource.Address(fmt.Sprintf("%s.%s-%s-%s", of, c.name, c.id, c.region))
}

// sampleFleet is a sandbox with a little of everything that the console shows.
type sampleFleet struct{ *demo }

func (d *demo) serveSampleFleet(ctx context.Context, s serving) error {
	folder, err := os.MkdirTemp("", "muster-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	f := sampleFleet{d}
	s.plan, d.app.prefix, d.app.env.AWS = filepath.Join(folder, "fleet.plan"), d.sandbox.Prefix, new(d.sandbox.AWS())
	d.app.log.line(plain, "Building a sample fleet in the sandbox...")
	if err := f.build(ctx, s.plan); err != nil {
		return err
	}
	deployment, err := d.app.open(ctx, apiv1.Reader)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	var lively sync.WaitGroup
	defer lively.Wait()
	defer stop()
	lively.Go(func() { f.keepChanging(ctx) })
	return d.app.serveConsole(ctx, deployment, s)
}

// quietly runs a command on some documents, and shows its output only if it ends otherwise than expected.
func (f sampleFleet) quietly(ctx context.Context, want exitCode, documents string, args ...string) error {
	var said strings.Builder
	documents = strings.ReplaceAll(documents, "SUBNETS", f.sandbox.Getenv("SANDBOX_SUBNETS"))
	env := Environment{Stdin: strings.NewReader(documents), Stdout: &said, Stderr: &said, AWS: f.app.env.AWS, Prefix: f.sandbox.Prefix}
	if got := Run(ctx, args, env); got != int(want) {
		return fmt.Errorf("muster %s exited with %d, not %d:\n%s", args[0], got, int(want), &said)
	}
	return nil
}

func (f sampleFleet) build(ctx context.Context, plan string) error {
	for _, account := range []sampleAccount{europe, america, staging} {
		if err := f.sandbox.AddMember(ctx, account.connection, account.id, account.region); err != nil {
			return err
		}
	}
	for _, c := range sampleClusters {
		if err := f.create(ctx, c); err != nil {
			return err
		}
	}
	held := strings.Replace(sampleDocuments, "{tier: edge, env: prod}", "{tier: edge, env: production}", 1)
	next := strings.NewReplacer("targetRevision: v41", "targetRevision: v42", "hsmCount: 1}", "hsmCount: 1, tags: {team: payments}}", "{env: prod, tier: edge}", "{tier: edge}").Replace(held) +
		"---\n{kind: cloudhsm.Cluster, name: tokens, spec: {hsmType: hsm2m.medium, mode: FIPS, subnetIds: [SUBNETS], hsmCount: 1}}"
	for _, step := range []func() error{
		func() error { return f.awaitIdle(ctx) },
		func() error {
			return f.quietly(ctx, exitOK, sampleDocuments, "apply", "-f", "-", "--set", "platform", "--note", "First rollout")
		},
		func() error { return f.quietly(ctx, exitFailed, sampleTrouble, "apply", "-f", "-") },
		func() error {
			return f.quietly(ctx, exitWaiting, held, "apply", "-f", "-", "--set", "platform", "--note", "Spell out env")
		},
		func() error { return f.edit(ctx, sampleClusters[1].member("rancher.Project/checkout")) },
		func() error {
			f.sandbox.ArgoCD.RunController(nil)
			return f.quietly(ctx, exitDiffers, "", "drift")
		},
		func() error {
			return f.quietly(ctx, exitDiffers, next, "plan", "-f", "-", "--set", "platform", "--out", plan)
		},
	} {
		if err := step(); err != nil {
			return fmt.Errorf("build the sample fleet: %w", err)
		}
	}
	return nil
}

func (f sampleFleet) awaitIdle(ctx context.Context) error {
	for !f.sandbox.Idle() && ctx.Err() == nil {
		time.Sleep(20 * time.Millisecond)
	}
	return ctx.Err()
}

func (f sampleFleet) create(ctx context.Context, c sampleCluster) error {
	_, err := f.sandbox.EKSIn(c.id, c.region).CreateCluster(ctx, &eks.CreateClusterInput{
		Name: &c.name, Version: &c.version, Tags: map[string]string{"env": c.env, "tier": c.tier}, RoleArn: new("arn:aws:iam::" + c.id + ":role/cluster"),
		ResourcesVpcConfig: &types.VpcConfigRequest{SubnetIds: []string{"subnet-a", "subnet-b"}},
	})
	return err
}

// edit changes a project behind Muster's back.
func (f sampleFleet) edit(ctx context.Context, project resource.Address) error {
	id, err := f.output(ctx, project, "id")
	f.sandbox.Rancher.Edit("project", id, func(o rancher.Object) { o["description"] = "Edited in Rancher's UI" })
	return err
}

// keepChanging has a preview cluster come and go, and drift be found and repaired, at AWS's pace.
func (f sampleFleet) keepChanging(ctx context.Context) {
	const pause = 8 * time.Second
	preview := sampleCluster{staging, "shop-preview", "stage", "shop", "1.34"}
	drifting := sampleClusters[3].member("rancher.Project/checkout")
	f.sandbox.SetLatency(true)
	acts := []func() error{
		func() error { return f.create(ctx, preview) },
		func() error { return errors.Join(f.edit(ctx, drifting), f.quietly(ctx, exitDiffers, "", "drift")) },
		func() error {
			return f.quietly(ctx, exitOK, "", "retry", string(drifting), "--note", "Put the description back")
		},
		func() error {
			_, err := f.sandbox.EKSIn(preview.id, preview.region).DeleteCluster(ctx, &eks.DeleteClusterInput{Name: &preview.name})
			return err
		},
	}
	for i := 0; ; i++ {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		if err := acts[i%len(acts)](); err != nil && ctx.Err() == nil {
			f.app.log.paragraph(yellow, "", "In the sample fleet: "+err.Error())
		}
	}
}
