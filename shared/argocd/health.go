package argocd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/provider"
)

const (
	defaultWaitSeconds = 600
	longPause          = 5 * time.Second
	longestCause       = 400
)

// syncRecord is what tells whether an Application has anything to lose. It is small enough to keep for all of them.
type syncRecord struct {
	ReconciledAt string
	History      []struct{}
	Resources    []struct{ RequiresPruning bool }
}

// objectStatus is what the controllers write about an Application or an ApplicationSet.
type objectStatus struct {
	syncRecord
	ControllerNamespace string
	Sync                struct {
		Status, Revision string
		ComparedTo       tree
	}
	Health         struct{ Status string }
	OperationState struct{ Phase, Message string }
	Conditions     []condition
}

type condition struct{ Type, Status, Message string }

// mayRun is false only once the controller has found nothing deployed.
func (r syncRecord) mayRun() bool { return r.ReconciledAt == "" || len(r.History)+len(r.Resources) > 0 }

func (r syncRecord) hasLeftovers() bool {
	return slices.ContainsFunc(r.Resources, func(resource struct{ RequiresPruning bool }) bool { return resource.RequiresPruning })
}

func (s objectStatus) errors() []condition {
	return filtered(s.Conditions, func(c condition) bool {
		return strings.HasSuffix(c.Type, "Error") || c.Type == "ErrorOccurred" && c.Status == "True"
	})
}

// cause ends a message with what Argo CD says is wrong, if anything.
func (s objectStatus) cause() string {
	text := ""
	if all := s.errors(); len(all) > 0 {
		text = all[0].Message
	} else if s.OperationState.Phase != "Succeeded" {
		text = s.OperationState.Message
	}
	// Helm's errors quote its command line, with the values that the Application had then. And a text that
	// is cut inside a hidden value would keep its start from being scrubbed, so it is cut between words.
	text, _, _ = strings.Cut(text, " --set")
	kept := ""
	for word := range strings.FieldsSeq(text) {
		if len(kept)+len(word) > longestCause {
			break
		}
		kept += " " + word
	}
	if kept == "" {
		return ""
	}
	return "; Argo CD says:" + kept
}

// isClusterDown reports whether all that is wrong is that the destination does not answer.
func (s objectStatus) isClusterDown() bool {
	has := func(c condition, fragments ...string) bool {
		return slices.ContainsFunc(fragments, func(f string) bool { return strings.Contains(strings.ToLower(c.Message), f) })
	}
	all := s.errors()
	if len(all) == 0 && s.OperationState.Phase != "Succeeded" {
		// While the controller's cache of the cluster lasts, only a sync notices.
		all = []condition{{Message: s.OperationState.Message}}
	}
	return len(all) > 0 && !slices.ContainsFunc(all, func(c condition) bool {
		return !has(c, "cluster info", "cluster version", "synchronizing cache", "server version", "server resources", "live state", "openapi") ||
			!has(c, "dial tcp", "i/o timeout", "handshake timeout", "client.timeout", "deadline exceeded", "connection reset", "no such host", "eof", "unable to handle the request")
	})
}

// isCurrent reports whether the status is about the spec as it is. It stays Synced and Healthy for a moment after an edit.
func (r *row) isCurrent(o *live) bool {
	compared := o.status.Sync.ComparedTo
	same := func(field string) bool { return r.rules().inside(field).same(o.fields[field], compared[field]) }
	to, was := as[destination](o.fields["destination"]), as[destination](compared["destination"])
	switch {
	case compared == nil, to.Namespace != was.Namespace, to.Name != "" && to.Name != was.Name, to.Server != "" && to.Server != was.Server:
		return false
	case o.fields["sourceHydrator"] != nil:
		return true
	case !isBlank(o.fields["sources"]):
		return same("sources")
	}
	return same("source")
}

// nextWhenUpToDate decides for an object that matches its document.
func (r *row) nextWhenUpToDate(s *objectSubject, o *live) provider.Decision {
	if s.Spec["waitFor"] != nil {
		return r.awaitHealth(s, o)
	}
	d := provider.Done("")
	switch all := o.status.errors(); {
	case len(all) == 0, r.name == kindApplication && all[0].Type != "InvalidSpecError" && !r.isCurrent(o):
	case o.status.isClusterDown():
		d = d.Warn(provider.ClusterDown, fmt.Sprintf("the cluster of Application %s does not answer%s", o.id, o.status.cause()))
	default:
		d = d.Warn(all[0].Type, fmt.Sprintf("the %s %s does not work%s", r.name, o.id, o.status.cause()))
	}
	return d
}

func (r *row) awaitHealth(s *objectSubject, o *live) provider.Decision {
	status, current := o.status, r.isCurrent(o)
	syncing := status.OperationState.Phase == "Running"
	switch {
	case current && !syncing && status.Sync.Status == "Synced" && status.Health.Status == "Healthy" && len(status.errors()) == 0:
		return provider.Done("")
	case s.Settled && s.Purpose == provider.ForSweep && (syncing || status.Health.Status == "Progressing"):
		return provider.Done("") // every commit passes through this
	}
	spec := as[applicationDocument](s.Spec)
	state := cmp.Or(status.Sync.Status, "Unknown") + " and " + cmp.Or(status.Health.Status, "Unknown")
	d := provider.Wait(longPause, fmt.Sprintf("the Application %s is %s, not Synced and Healthy%s", o.id, state, status.cause()))
	switch {
	case current && status.isClusterDown():
		d.Reason = provider.ClusterDown
	case !current && len(status.errors()) == 0:
		state, d = "not compared yet", provider.Wait(shortPause, "Argo CD has not yet compared the Application "+o.id+" with its source")
	case status.Sync.Status == "OutOfSync" && !as[syncPolicy](o.fields["syncPolicy"]).Automated.isOn():
		d.Message += "; it has no syncPolicy.automated, so someone must sync it"
	}
	d.Diff = []events.Difference{diff.Of("(status)", "Synced and Healthy", state)}
	return d.UpTo(time.Duration(cmp.Or(spec.WaitTimeoutSeconds, defaultWaitSeconds)) * time.Second)
}
