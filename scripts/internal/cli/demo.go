package cli

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"os/signal"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events/samples"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sim/argocd"
	"github.com/muster/muster/shared/resource"
)

func (a *app) demoCommand() *cobra.Command {
	var ui bool
	var console serving
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch the whole job run in the sandbox",
		Long: `Applies four documents in the sandbox, checks the HSM cluster's certificate, has
a change made behind Muster's back caught and repaired, sees a harmful label
change held, and tears down. With --ui it opens the console on a sample fleet instead.`,
		Example: "  muster demo\n  muster demo --ui",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !ui && console != (serving{}) {
				return errors.New("--port and --no-open go with --ui")
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), stopSignals...)
			defer stop()
			started := time.Now()
			// Only the demo's own sweep may find the drift that it is about to show.
			s, err := sandbox.Start(ctx, sandbox.Options{NoSchedules: true})
			if err != nil {
				return err
			}
			defer a.closeSandbox(s)
			d := &demo{app: a, sandbox: s}
			if ui {
				return d.serveSampleFleet(ctx, console)
			}
			for _, act := range []func(context.Context) error{d.declare, d.checkCertificate, d.tamper, d.relabel, d.tearDown} {
				if err := act(ctx); err != nil {
					return err
				}
			}
			d.say("Done in %.1f s. To try your own documents: muster sandbox -- bash", time.Since(started).Seconds())
			return nil
		},
	}
	cmd.Flags().BoolVar(&ui, "ui", false, "open the console on a sample fleet")
	console.flags(cmd)
	return cmd
}

type demo struct {
	app       *app
	sandbox   *sandbox.Sandbox
	documents string
}

func (d *demo) say(format string, args ...any) {
	fmt.Fprintln(d.app.out)
	d.app.out.line(bold, format, args...)
}

// run shows and runs a command, with the documents on its stdin.
func (d *demo) run(ctx context.Context, want exitCode, command string) error {
	d.app.out.line(cyan, "$ muster %s", command)
	env := d.app.env
	env.Stdin, env.AWS, env.Prefix = strings.NewReader(d.documents), new(d.sandbox.AWS()), d.sandbox.Prefix
	if got := Run(ctx, strings.Fields(command), env); got != int(want) {
		return fmt.Errorf("muster %s exited with %d, not %d", command, got, int(want))
	}
	return nil
}

func (d *demo) output(ctx context.Context, address resource.Address, name string) (string, error) {
	r, err := d.sandbox.Store.Record(ctx, address)
	if err != nil {
		return "", err
	}
	var text string
	if raw, _ := resource.Output(r.Outputs, name); json.Unmarshal(raw, &text) != nil {
		return "", fmt.Errorf("%s has no output %s", address, name)
	}
	return text, nil
}

func (d *demo) declare(ctx context.Context) error {
	sample, err := samples.Files.ReadFile("documents/fleet.yaml")
	if err != nil {
		return err
	}
	_, documents, _ := strings.Cut(string(sample), "\n") // after the comment
	d.documents = strings.NewReplacer(
		"subnet-0a1b2c3d, subnet-0e4f5a6b", strings.ReplaceAll(d.sandbox.Getenv("SANDBOX_SUBNETS"), ",", ", "),
		"muster/inputs/prod-eu", "muster/inputs/sandbox",
	).Replace(documents)

	d.say("Act 1: four documents become an HSM cluster, an Argo CD registration, a Rancher cluster and a project.")
	d.app.out.line(plain, "Muster's own functions run here against simulators, on loopback, and long waits pass in milliseconds.")
	d.app.out.paragraph(plain, "  ", d.documents)
	for _, command := range []string{
		"apply -f - --timeout 2m", "get cloudhsm.Cluster/payments", "get argocd.Cluster/prod-eu", "get rancher.Cluster/prod-eu", "get rancher.Project/checkout",
	} {
		if err := d.run(ctx, exitOK, command); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) checkCertificate(ctx context.Context) error {
	const cluster = "cloudhsm.Cluster/payments"
	anchor, anchorErr := d.output(ctx, cluster, "trustAnchor")
	signed, signedErr := d.output(ctx, cluster, "clusterCertificates.clusterCertificate")
	if err := errors.Join(anchorErr, signedErr); err != nil {
		return err
	}
	roots := x509.NewCertPool()
	block, _ := pem.Decode([]byte(signed))
	if !roots.AppendCertsFromPEM([]byte(anchor)) || block == nil {
		return errors.New("the cluster's certificate or trust anchor is not PEM")
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	if err == nil {
		_, err = certificate.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}})
	}
	if err != nil {
		return fmt.Errorf("verify the cluster's certificate: %w", err)
	}
	d.say("Verified: the cluster's certificate chains to the trust anchor, %q.", certificate.Issuer.CommonName)
	return nil
}

func (d *demo) tamper(ctx context.Context) error {
	server, err := d.output(ctx, "argocd.Cluster/prod-eu", "server")
	if err != nil {
		return err
	}
	d.say("Act 2: behind Muster's back, someone relabels the cluster in Argo CD as env=staging.")
	d.sandbox.ArgoCD.Edit(server, func(c *argocd.Cluster) { c.Labels["env"] = "staging" })
	if err := d.run(ctx, exitDiffers, "plan -f -"); err != nil {
		return err
	}
	d.say("A sweep, which runs every 10 minutes on AWS, catches it. The document says onDrift: repair.")
	if err := d.run(ctx, exitOK, "drift --timeout 2m"); err != nil {
		return err
	}
	cluster, _ := d.sandbox.ArgoCD.Cluster(server)
	if label := cluster.Labels["env"]; label != "prod" {
		return fmt.Errorf("after the repair, Argo CD has env=%s", label)
	}
	d.say("Verified: Argo CD has env=prod again.")
	return d.run(ctx, exitOK, "history argocd.Cluster/prod-eu")
}

const demoSet = `metadata: {name: storefront}
spec:
  generators: [{clusters: {selector: {matchLabels: {env: prod}}}}]
  template:
    metadata: {name: "{{name}}-storefront"}
    spec: {project: default, destination: {server: "{{server}}"}}`

func (d *demo) relabel(ctx context.Context) error {
	d.say("Act 3: an ApplicationSet deploys to every cluster with env=prod, and someone edits the document to say Prod.")
	d.app.out.paragraph(plain, "  ", demoSet)
	if err := d.sandbox.ArgoCD.AddApplicationSet(demoSet); err != nil {
		return err
	}
	documents := d.documents
	d.documents = strings.Replace(documents, "env: prod", "env: Prod", 1)
	if err := cmp.Or(d.run(ctx, exitDiffers, "plan -f -"), d.run(ctx, exitWaiting, "apply -f - --timeout 2m")); err != nil {
		return err
	}
	if apps := d.sandbox.ArgoCD.Applications(); !slices.Contains(apps, "prod-eu-storefront") {
		return fmt.Errorf("after the held change, Argo CD has the Applications %q", apps)
	}
	d.say("Verified: the change is held, and prod-eu-storefront still runs. Undoing the edit ends the hold.")
	d.documents = documents
	return d.run(ctx, exitOK, "apply -f - --timeout 2m")
}

func (d *demo) tearDown(ctx context.Context) error {
	d.say("Tearing down: the project goes before its cluster, and leaving the Application behind takes an --allow.")
	return d.run(ctx, exitOK, "delete -f - --allow orphanApplications --timeout 2m")
}
