package sandbox

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
	"github.com/muster/muster/scripts/internal/sandbox/iam"
	"github.com/muster/muster/scripts/internal/sim"
	"github.com/muster/muster/scripts/internal/sim/eks"
)

// EKSOptions adjusts the EKS simulator.
type EKSOptions struct {
	// PageSize cuts EKS's pages short. Default: the sandbox's own.
	PageSize int
	// Copies says how many times an event is delivered. Default: once.
	Copies func(sim.Event) int
}

// EKS is the EKS simulator. Faults knows its clusters' endpoints as kube.
type EKS struct{ *eks.Simulator }

func (s *Sandbox) startEKS(ctx context.Context) error {
	server, err := s.listenAsKube(ctx)
	if err != nil {
		return err
	}
	s.EKS.Simulator = eks.New(eks.Options{
		After: s.After, EndpointURL: server.URL, Kube: s.kubeOptions(), Emit: s.deliverEKSEvent,
		PageSize: cmp.Or(s.options.EKS.PageSize, s.options.PageSize),
		Key: func(id string) (string, sim.Caller, bool) {
			return iam.SecretKey, s.CallerOf(awsapi.Scope{AccessKeyID: id}), true
		},
	})
	server.Serve(s.EKS.Endpoints())
	s.serveAWS("eks", AWSService{Handler: s.EKS, Operation: s.EKS.Operation, Needs: eksNeeds})
	return nil
}

// deliverEKSEvent acts as if every other account and region had the member
// template's rules, which forward to Muster's bus.
func (s *Sandbox) deliverEKSEvent(e sim.Event) {
	bus, copies := s.Prefix, 1
	if e.Account == Account && e.Region == Region {
		bus = "default"
	}
	if s.options.EKS.Copies != nil {
		copies = s.options.EKS.Copies(e)
	}
	for range copies {
		if err := s.PutEvent(s.work.ctx, bus, e); err != nil && s.work.ctx.Err() == nil {
			s.noteProblem(err)
		}
	}
}

func eksNeeds(c AWSCall) []iam.Access {
	var path []string
	for part := range strings.SplitSeq(strings.Trim(c.Request.URL.EscapedPath(), "/"), "/") {
		part, _ = url.PathUnescape(part)
		path = append(path, part)
	}
	var in struct {
		Tags         map[string]string
		AccessConfig struct{ AuthenticationMode string }
	}
	c.Decode(&in)
	var needs []iam.Access
	switch {
	case len(path) < 2:
		needs = c.On("*")
	case path[0] == "tags":
		needs = c.On(path[1])
	case len(path) > 3 && path[2] == "access-entries":
		needs = c.On(c.ARN("access-entry/" + path[1] + "/" + path[3]))
	default:
		needs = c.On(c.ARN("cluster/" + path[1]))
	}
	needs[0].Keys = map[string][]string{"aws:TagKeys": slices.Collect(maps.Keys(in.Tags)), "eks:authenticationMode": {in.AccessConfig.AuthenticationMode}}
	if len(in.Tags) > 0 && path[0] != "tags" {
		needs = append(needs, iam.Access{Action: "eks:TagResource", Resource: needs[0].Resource, Keys: needs[0].Keys})
	}
	return needs
}
