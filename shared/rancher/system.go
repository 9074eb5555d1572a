package rancher

import (
	"context"
	"strings"

	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/resource"
)

// The steps of the Rancher state machine.
const (
	StepCreate         = "create"
	StepUpdate         = "update"
	StepDelete         = "delete"
	StepActivateDriver = "activate-driver"
	StepRegister       = "register"
	StepStoreManifest  = "store-manifest-url"
	StepInstallAgent   = "install-agent"
	StepIssueToken     = "issue-token"
	StepRevokeTokens   = "revoke-tokens"
	StepCleanUp        = "clean-up"
	StepBootstrap      = "bootstrap"
)

// Kinds describes every Rancher kind.
func Kinds() []resource.Kind {
	var kinds []resource.Kind
	for _, r := range rows() {
		kinds = append(kinds, r.describe())
	}
	return kinds
}

// Kind describes one kind, by its name or the provider's in any case, and reads no other kind's table.
func Kind(name string) (resource.Kind, bool) {
	for _, r := range rows() {
		if strings.EqualFold(r.kind(), name) || r.name == providerNames[strings.ToLower(name)] {
			return r.describe(), true
		}
	}
	return resource.Kind{}, false
}

// System drives every Rancher kind.
func System(services provider.Services) provider.System {
	var drivers []provider.Driver
	for _, r := range rows() {
		e := engine{row: r, services: services}
		switch r.name {
		case "Cluster":
			drivers = append(drivers, bind(e, clusters{e}))
		case "ClusterV2":
			drivers = append(drivers, bind(e, provisionedClusters{e}))
		case "AppV2":
			drivers = append(drivers, bind(e, releases{e}))
		case "ClusterSync":
			drivers = append(drivers, bind(e, clusterSyncs{e}))
		case "Token":
			drivers = append(drivers, bind(e, tokens{e}))
		case "CustomUserToken":
			drivers = append(drivers, bind(e, userTokens{e}))
		case "OidcClient":
			drivers = append(drivers, bind(e, oidcClients{e}))
		case "Principal":
			drivers = append(drivers, bind(e, principals{e}))
		case "Bootstrap":
			drivers = append(drivers, bind(e, bootstraps{e}))
		default:
			drivers = append(drivers, bind(e, e))
		}
	}
	own := ownToken{services}
	return provider.System{ConnectionSystem: connection.Rancher, Kinds: drivers, Check: own.check, CheckForTeam: checkForTeam, Upkeep: own.renew}
}

// engine is the logic of a plain kind, which the others build on.
type engine struct {
	*row
	services provider.Services
}

// logic is a provider.Kind whose one observe serves both Observe and List.
type logic[Seen any] interface {
	observe(context.Context, *view, *subject) (Seen, error)
	next(*subject, Seen) proposal
	do(context.Context, *api.Client, provider.Step, *subject) error
	find(context.Context, *view, provider.Query) ([]provider.External, error)
}

type driver[Seen any] struct {
	engine engine
	logic  logic[Seen]
}

func bind[Seen any](e engine, l logic[Seen]) provider.Driver {
	return provider.Bind(driver[Seen]{e, l})
}

// Name lets the core find a kind without parsing every property table.
func (d driver[Seen]) Name() string { return d.engine.kind() }

func (d driver[Seen]) Describe() resource.Kind { return d.engine.describe() }

func (d driver[Seen]) Observe(ctx context.Context, s *subject) (seen Seen, err error) {
	client, err := api.Open(ctx, d.engine.services, s.Connection)
	if err != nil {
		return seen, err
	}
	return d.logic.observe(ctx, newView(client, false), s)
}

func (d driver[Seen]) List(ctx context.Context, c connection.Connection, subjects []*subject) ([]provider.Observation[Seen], error) {
	client, err := api.Open(ctx, d.engine.services, c)
	if err != nil {
		return nil, err
	}
	v := newView(client.Patient(), true)
	v.sweep = subjects[0].Purpose == provider.ForSweep
	observations := make([]provider.Observation[Seen], len(subjects))
	d.engine.observeAll(v, subjects, func(i int) {
		observations[i].Seen, observations[i].Err = d.logic.observe(ctx, v, subjects[i])
	})
	return observations, nil
}

func (d driver[Seen]) Next(s *subject, seen Seen) provider.Decision {
	return d.logic.next(s, seen).decision()
}

func (d driver[Seen]) Do(ctx context.Context, step provider.Step, s *subject) error {
	client, err := api.Open(ctx, d.engine.services, s.Connection)
	if err != nil {
		return err
	}
	return d.logic.do(ctx, client, step, s)
}

func (d driver[Seen]) Find(ctx context.Context, c connection.Connection, q provider.Query) ([]provider.External, error) {
	client, err := api.Open(ctx, d.engine.services, c)
	if err != nil {
		return nil, err
	}
	return d.logic.find(ctx, newView(client.Patient(), q.ID+q.Name == "" && len(q.Spec) <= len("{}")), q)
}
