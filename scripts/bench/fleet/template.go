package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/muster/muster/scripts/bench/figure"
	"github.com/muster/muster/scripts/bench/user"
	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

var enrolledCounts = figure.Sizes("enrolled", "template: how many clusters, ten to an account", 100, 1000)

const (
	firstAccount = 200000000000
	enrollment   = `{kind: eks.Enrollment, name: fleet, spec: {connections: ["member-*"], matchTags: {env: prod}, labelsFromTags: [env], argocd: {}, rancher: {}}}`
	template     = `
kind: fleet.Template
name: checkout
spec:
  matchLabels: {env: prod}
  resources:
    - {kind: rancher.Project, name: checkout, spec: {clusterId: {fromCluster: "{rancherId}"}}}
    - {kind: rancher.Namespace, name: checkout, spec: {projectId: &project {fromResource: rancher.Project/checkout, output: id}}}
    - {kind: rancher.ProjectRoleTemplateBinding, name: checkout, spec: {projectId: *project, roleTemplateId: project-member, groupPrincipalId: "okta_group://checkout"}}
    - kind: argocd.Application
      name: checkout
      spec:
        name: {fromCluster: "checkout-{name}"}
        project: default
        source: {repoURL: "https://git.example.com/checkout.git", path: deploy}
        destination: {server: {fromCluster: "{server}"}, namespace: checkout}`
	// eachCluster counts a cluster's resources: two registrations and four members.
	eachCluster = 6
)

// enrolled is a sandbox with tagged clusters in many accounts.
type enrolled struct {
	*sandbox.Sandbox
	clusters int
}

func newEnrolled(ctx context.Context, clusters int, options sandbox.Options) (*enrolled, error) {
	options.Prefix, options.InProcess, options.NoSchedules, options.PageSize = cmp.Or(options.Prefix, fmt.Sprint("enrolled", clusters)), true, true, 400
	s, err := sandbox.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	for i := range clusters {
		account := fmt.Sprint(firstAccount + i/10)
		if i%10 == 0 {
			if err := s.AddMember(ctx, "member-"+account, account, sandbox.Region); err != nil {
				s.Close()
				return nil, err
			}
		}
		s.EKS.Add(account, sandbox.Region, fmt.Sprint("c", i), map[string]string{"env": "prod"})
	}
	return &enrolled{s, clusters}, nil
}

// converge applies both documents at once, and ends when nothing is left to do.
func (e *enrolled) converge(ctx context.Context) (time.Duration, error) {
	began, done := time.Now(), make(chan struct{})
	defer close(done)
	go func() {
		// The record of calls would otherwise outgrow the fleet.
		for tick := time.Tick(time.Second); ; e.Faults.Forget() {
			select {
			case <-done:
				return
			case <-tick:
			}
		}
	}()
	if _, err := user.Apply([]string{enrollment, template}).Time(ctx, e.Sandbox); err != nil {
		return 0, err
	}
	e.awaitIdle(ctx)
	return time.Since(began), e.checkReady(ctx)
}

func (e *enrolled) awaitIdle(ctx context.Context) {
	for !e.Idle() && ctx.Err() == nil {
		time.Sleep(5 * time.Millisecond)
	}
}

func (e *enrolled) checkReady(ctx context.Context) error {
	ready := 0
	for r, err := range e.Store.Records(ctx, "") {
		if err != nil {
			return err
		}
		if r.Status() != state.Ready {
			return fmt.Errorf("%s is %s: %s", r.Address(), r.Status(), r.Message())
		}
		ready++
	}
	if want := e.clusters*eachCluster + 2; ready != want {
		return fmt.Errorf("%d resources are Ready, of %d", ready, want)
	}
	return nil
}

// tagOne tags a further cluster, and gives the time until its last member is Ready.
func (e *enrolled) tagOne(ctx context.Context) (took time.Duration, err error) {
	account, name := fmt.Sprint(firstAccount), fmt.Sprint("c", e.clusters)
	arn := e.EKS.Add(account, sandbox.Region, name, nil).ARN
	e.clusters++
	e.Faults.Forget()
	began := time.Now()
	if _, err := e.EKSIn(account, sandbox.Region).TagResource(ctx, &eks.TagResourceInput{ResourceArn: &arn, Tags: map[string]string{"env": "prod"}}); err != nil {
		return 0, err
	}
	for _, kind := range []string{"rancher.Project", "rancher.Namespace", "rancher.ProjectRoleTemplateBinding", "argocd.Application"} {
		for address := resource.AddressOf(kind, strings.Join([]string{"checkout." + name, account, sandbox.Region}, "-")); ; time.Sleep(5 * time.Millisecond) {
			r, err := e.Store.Record(ctx, address)
			if err == nil && time.Since(began) > 5*time.Minute {
				err = fmt.Errorf("%s did not become Ready", address)
			}
			if err != nil {
				return 0, err
			}
			if r.Live() && r.Status() == state.Ready {
				break
			}
		}
	}
	took = time.Since(began)
	e.awaitIdle(ctx)
	return took, ctx.Err()
}

// callsForOne counts the calls of some newcomers. Runs that race each other repeat a few, so the
// floor adds up the fewest of each operation. Whatever grows with the fleet raises it.
func (e *enrolled) callsForOne(ctx context.Context) (floor int, totals []int, err error) {
	var fewest map[string]int
	for range 3 * *runs {
		if _, err := e.tagOne(ctx); err != nil {
			return 0, nil, err
		}
		calls, counts := e.Faults.On("*", "*").Calls(), map[string]int{}
		for _, call := range calls {
			counts[call.Service+" "+strings.Fields(call.Operation)[0]]++
		}
		if totals = append(totals, len(calls)); fewest == nil {
			fewest = counts
		}
		for operation := range fewest {
			fewest[operation] = min(fewest[operation], counts[operation])
		}
	}
	for _, n := range fewest {
		floor += n
	}
	return floor, totals, e.checkReady(ctx)
}

type convergence struct {
	clusters, calls int
	took            time.Duration
}

func templates(ctx context.Context) error {
	figure.SpareTheCores()
	fmt.Println("EKS clusters, ten to an account, join Argo CD and Rancher and get a template of 4 documents")
	var small convergence
	for _, clusters := range *enrolledCounts {
		c, err := convergeFleet(ctx, clusters)
		if err != nil {
			return err
		}
		if small.clusters == 0 {
			small = c
			continue
		}
		ratio, target := float64(c.took)/float64(small.took), 1.2*float64(clusters)/float64(small.clusters)
		fmt.Printf("    against %d: %.1f times the time (target %.0f), %s; %+d calls for a new cluster (target: no more), %s\n",
			small.clusters, ratio, target, figure.Verdict(ratio <= target), c.calls-small.calls, figure.Verdict(c.calls <= small.calls))
	}
	return nil
}

func convergeFleet(ctx context.Context, clusters int) (c convergence, err error) {
	e, err := newEnrolled(ctx, clusters, sandbox.Options{})
	if err != nil {
		return c, err
	}
	defer e.Close()
	c.clusters = clusters
	if c.took, err = e.converge(ctx); err != nil {
		return c, err
	}
	var swept time.Duration
	for range 2 {
		e.Faults.Forget()
		if swept, err = (user.Command{Line: "drift", Says: fmt.Sprint(clusters*eachCluster + 2)}).Time(ctx, e.Sandbox); err != nil {
			return c, err
		}
	}
	// The API logs that someone asked.
	writes := slices.DeleteFunc(e.Writes(), func(write string) bool { return strings.HasPrefix(write, "api") })
	var totals []int
	if c.calls, totals, err = e.callsForOne(ctx); err != nil {
		return c, err
	}
	fmt.Printf("  %4d clusters: %v; a second sweep takes %v and writes %d times (target 0), %s; a new cluster takes %d to %d calls, with a floor of %d\n",
		clusters, c.took.Round(100*time.Millisecond), swept.Round(10*time.Millisecond), len(writes), figure.Verdict(len(writes) == 0), slices.Min(totals), slices.Max(totals), c.calls)
	return c, nil
}

// tagToLastMember has waits take their real time.
func tagToLastMember(ctx context.Context) error {
	e, err := newEnrolled(ctx, 10, sandbox.Options{RealTime: true})
	if err != nil {
		return err
	}
	defer e.Close()
	if _, err := e.converge(ctx); err != nil {
		return err
	}
	fmt.Println("From a cluster's tag until the last of its 4 members is Ready, with waits at real speed")
	for _, latency := range *latencies {
		e.SetLatency(bool(latency))
		times, err := figure.InTurns(*runs, func() (time.Duration, error) { return e.tagOne(ctx) })
		if err != nil {
			return err
		}
		fmt.Printf("  %s: %v\n", latency, times[0])
	}
	return nil
}
