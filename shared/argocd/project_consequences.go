package argocd

import (
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/argocd/appset"
	"github.com/muster/muster/shared/provider"
)

func (c objectChange) members() []application {
	return c.affected(func(a application) bool { return a.Spec.Project == c.old.id })
}

// ifAllowed warns that allowing a change to a project does not get it past Argo CD's own check.
func (c objectChange) ifAllowed() string {
	if c.Connection.Hub != nil {
		return ""
	}
	return " (Argo CD's API refuses this even if it is allowed)"
}

func projectRemoval(c objectChange) []provider.Consequence {
	return c.holding(events.OrphanApplications, "without their project these Applications would stop syncing, and run on unmanaged"+c.ifAllowed(), c.members())
}

func projectUpdate(c objectChange) []provider.Consequence {
	before, after := as[projectDocument](c.old.fields), as[projectDocument](c.fields)
	clusters, known := map[destination]appset.Cluster{}, patterns{}
	for _, cluster := range c.seen.fleet {
		clusters[destination{Server: cluster.Server}], clusters[destination{Name: cluster.Name}] = cluster, cluster
	}
	shutOut := filtered(c.members(), func(a application) bool {
		to := a.Spec.Destination
		cluster, registered := clusters[destination{Server: trimServer(to.Server), Name: to.Name}]
		if registered {
			to.Server, to.Name = cluster.Server, cluster.Name
		}
		permits := func(p projectDocument) bool {
			return known.permitDestination(p.Destinations, to) && (!p.PermitOnlyProjectScopedClusters || cluster.Project == c.old.id) &&
				(a.Metadata.Namespace == c.old.namespace || slices.ContainsFunc(p.SourceNamespaces, func(pattern string) bool { return known.match(pattern, a.Metadata.Namespace, false) }))
		}
		return permits(before) && !permits(after) || slices.ContainsFunc(a.repositories(), func(url string) bool {
			return known.permitSource(before.SourceRepos, url) && !known.permitSource(after.SourceRepos, url)
		})
	})
	all := c.holding(events.OrphanApplications, "the project would no longer permit these Applications, which would stop syncing and run on unmanaged"+c.ifAllowed(), shutOut)
	if allowsFewerKinds(before, after) {
		all = append(all, showing(events.OrphanApplications, "the project allows fewer kinds, and resources of the others would run on unmanaged in", c.members())...)
	}
	return all
}

func allowsFewerKinds(before, after projectDocument) bool {
	everything := groupKind{"*", "*"}
	narrowsNamespaced := len(after.NamespaceResourceWhitelist) > 0 && !slices.Contains(after.NamespaceResourceWhitelist, everything) &&
		(len(before.NamespaceResourceWhitelist) == 0 || lacksAny(after.NamespaceResourceWhitelist, before.NamespaceResourceWhitelist))
	return narrowsNamespaced ||
		lacksAny(after.ClusterResourceWhitelist, before.ClusterResourceWhitelist) && !slices.Contains(after.ClusterResourceWhitelist, namedKind{groupKind: everything}) ||
		lacksAny(before.ClusterResourceBlacklist, after.ClusterResourceBlacklist) || lacksAny(before.NamespaceResourceBlacklist, after.NamespaceResourceBlacklist)
}

func lacksAny[T comparable](list, of []T) bool {
	return slices.ContainsFunc(of, func(item T) bool { return !slices.Contains(list, item) })
}

// patterns matches a project's globs, and compiles each once.
type patterns map[string]*regexp.Regexp

// match lets * cross a slash unless inPath is set. A pattern that cannot be read matches nothing, as in Argo CD.
func (p patterns) match(pattern, text string, inPath bool) bool {
	star := ".*"
	if inPath && pattern != "*" {
		star = "[^/]*"
	}
	compiled, known := p[star+pattern]
	if !known {
		source := strings.NewReplacer(`\*\*`, ".*", `\*`, star, `\?`, ".", `\{`, "(?:", `\}`, ")", ",", "|", `\[!`, "[^", `\[`, "[", `\]`, "]").Replace(regexp.QuoteMeta(pattern))
		compiled, _ = regexp.Compile("^(?:" + source + ")$")
		p[star+pattern] = compiled
	}
	return compiled != nil && compiled.MatchString(text)
}

// passes is match for a pattern that a leading ! turns round. It also says whether such a pattern rules the text out.
func (p patterns) passes(pattern, text string, inPath bool) (passes, denied bool) {
	pattern, negated := strings.CutPrefix(pattern, "!")
	matches := p.match(pattern, text, inPath)
	return matches != negated, matches && negated
}

func (p patterns) permitSource(allowed []string, url string) (permitted bool) {
	for _, pattern := range allowed {
		rest := strings.TrimPrefix(pattern, "!")
		passes, denied := p.passes(strings.TrimSuffix(pattern, rest)+canonicalRepo(rest), canonicalRepo(url), true)
		if denied {
			return false
		}
		permitted = permitted || passes
	}
	return permitted
}

func (p patterns) permitDestination(allowed []destination, to destination) (permitted bool) {
	for _, rule := range allowed {
		server, serverDenied := p.passes(rule.Server, to.Server, false)
		name, nameDenied := p.passes(rule.Name, to.Name, false)
		namespace, namespaceDenied := p.passes(rule.Namespace, to.Namespace, false)
		switch {
		case namespace && (server && to.Server != "" || name && to.Name != ""):
			permitted = true
		case nameDenied, serverDenied && namespace, namespaceDenied && server:
			return false
		}
	}
	return permitted
}
