package argocd

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Repository is a repository or a credential template, under the API's names and with its secrets.
type Repository Fields

func (r Repository) text(field string) string {
	text, _ := r[field].(string)
	return text
}

func (r Repository) only(fields ...string) Repository {
	some := Repository{}
	for _, field := range fields {
		if value, ok := r[field]; ok {
			some[field] = value
		}
	}
	return some
}

func (r Repository) rbacObject() string {
	return strings.TrimPrefix(r.text("project")+"/", "/") + r.text("repo")
}

// Repositories gives copies of those that are stored.
func (s *Server) Repositories() []Repository {
	s.mu.Lock()
	defer s.mu.Unlock()
	return convert[[]Repository](s.repositories)
}

// CredentialTemplates gives copies of those that are stored.
func (s *Server) CredentialTemplates() []Repository {
	s.mu.Lock()
	defer s.mu.Unlock()
	return convert[[]Repository](s.templates)
}

func normalizeRepo(address string) string {
	address = strings.TrimSuffix(strings.ToLower(address), ".git")
	if rest, ok := strings.CutPrefix(address, "ssh://"); ok {
		return rest
	}
	if !strings.Contains(address, "://") && strings.Contains(address, "@") {
		return strings.Replace(address, ":", "/", 1)
	}
	return address
}

// decodeRepository also asks for the right to an action on it.
func (s *Server) decodeRepository(caller token, action string, r *http.Request) (Repository, error) {
	var fields Fields
	if err := decode(r, &fields); err != nil {
		return nil, err
	}
	repo := Repository(withoutEmpty(fields))
	if repo.text("project") == "" {
		delete(repo, "project")
	}
	return repo, s.enforce(caller, "repositories", action, cmp.Or(repo.text("url"), repo.rbacObject()))
}

var inherited = []string{"type", "enableOCI", "proxy", "noProxy", "forceHttpBasicAuth", "useAzureWorkloadIdentity", "githubAppID", "githubAppInstallationID", "githubAppEnterpriseBaseUrl"}

func (s *Server) viewRepository(repo Repository) Repository {
	view := repo.only(append([]string{"repo", "name", "project", "insecure", "enableLfs", "depth"}, inherited...)...)
	own := repo.only("username", "password", "bearerToken", "sshPrivateKey", "tlsClientCertData", "githubAppPrivateKey", "useAzureWorkloadIdentity")
	if i := s.templateFor(repo.text("repo")); i >= 0 && len(own) == 0 {
		view["inheritedCreds"] = true
		for field, value := range s.templates[i].only(inherited...) {
			view[field] = cmp.Or(view[field], value)
		}
	}
	view["type"] = cmp.Or(view.text("type"), "git")
	view["connectionState"] = stateNow("Successful", "")
	return view
}

func (s *Server) listRepositories(caller token, _ *http.Request) (any, error) {
	var items []Repository // null when empty
	for _, repo := range s.repositories {
		if s.allows(caller, "repositories", "get", repo.rbacObject()) {
			items = append(items, s.viewRepository(repo))
		}
	}
	slices.SortFunc(items, func(a, b Repository) int {
		return strings.Compare(a.text("project")+"/"+a.text("repo"), b.text("project")+"/"+b.text("repo"))
	})
	return Fields{"metadata": struct{}{}, "items": items}, nil
}

func (s *Server) createRepository(caller token, r *http.Request) (any, error) {
	repo, err := s.decodeRepository(caller, "create", r)
	if err != nil {
		return nil, err
	}
	if i := s.repositoryAt(repo.text("repo"), repo.text("project")); i < 0 {
		s.repositories = append(s.repositories, repo)
	} else if !sameJSON(s.repositories[i], repo) || repo["type"] == nil { // what is stored is compared with the type git
		return nil, invalid("existing repository spec is different; use upsert flag to force update")
	}
	return repo.only("repo", "type", "name"), nil
}

func (s *Server) repositoryAt(address, project string) int {
	return slices.IndexFunc(s.repositories, func(repo Repository) bool {
		return normalizeRepo(repo.text("repo")) == normalizeRepo(address) && repo.text("project") == project
	})
}

func (s *Server) updateRepository(caller token, r *http.Request) (any, error) {
	repo, err := s.decodeRepository(caller, "update", r)
	if err != nil {
		return nil, err
	}
	repo["repo"] = r.PathValue("url")
	i := s.repositoryAt(repo.text("repo"), repo.text("project"))
	if i < 0 {
		return nil, notFound("repo '%s' not found", repo["repo"])
	}
	s.repositories[i] = repo
	return repo.only("repo", "type", "name"), nil
}

func (s *Server) deleteRepository(caller token, r *http.Request) (any, error) {
	address, project := r.PathValue("url"), r.URL.Query().Get("appProject")
	found := slices.DeleteFunc(slices.Clone(s.repositories), func(repo Repository) bool {
		return normalizeRepo(repo.text("repo")) != normalizeRepo(address) || !s.allows(caller, "repositories", "get", repo.rbacObject())
	})
	if len(found) == 0 {
		return nil, errDenied
	}
	if len(found) == 1 && project == "" {
		project = found[0].text("project")
	}
	i := s.repositoryAt(address, project)
	if i < 0 {
		return nil, fmt.Errorf("repository not found for url %q and project %q", address, project)
	}
	if err := s.enforce(caller, "repositories", "delete", s.repositories[i].rbacObject()); err != nil {
		return nil, err
	}
	s.repositories = slices.Delete(s.repositories, i, i+1)
	return struct{}{}, nil
}

// templateFor gives the place of the longest template that a URL starts with, or -1.
func (s *Server) templateFor(address string) int {
	best, longest := -1, 0
	for i, template := range s.templates {
		if prefix := normalizeRepo(template.text("url")); strings.HasPrefix(normalizeRepo(address), prefix) && len(prefix) > longest {
			best, longest = i, len(prefix)
		}
	}
	return best
}

func (s *Server) listTemplates(caller token, _ *http.Request) (any, error) {
	var items []Repository // null when empty
	for _, template := range s.templates {
		if s.allows(caller, "repositories", "get", template.text("url")) {
			items = append(items, template.only("url", "username"))
		}
	}
	return Fields{"metadata": struct{}{}, "items": items}, nil
}

func (s *Server) createTemplate(caller token, r *http.Request) (any, error) {
	template, err := s.decodeRepository(caller, "create", r)
	address := template.text("url")
	delete(template, "name")
	switch i := slices.IndexFunc(s.templates, func(t Repository) bool { return t.text("url") == address }); {
	case err != nil:
		return nil, err
	case address == "":
		return nil, invalid("must specify URL")
	case i < 0 && s.repositoryAt(address, "") < 0: // a repository of the very URL is in the way too
		s.templates = append(s.templates, template)
	case i >= 0 && sameJSON(s.templates[i], template):
	case i < 0 || r.URL.Query().Get("upsert") != "true":
		return nil, invalid("existing repository credentials spec is different; use upsert flag to force update")
	default:
		if err := s.enforce(caller, "repositories", "update", address); err != nil {
			return nil, err
		}
		s.templates[i] = template
	}
	return template.only("url"), nil
}

// updateTemplate never finds one, as Argo CD does not unescape this call's path.
func (s *Server) updateTemplate(_ token, r *http.Request) (any, error) {
	return nil, notFound("repository credentials '%s' not found", url.QueryEscape(r.PathValue("url")))
}

func (s *Server) deleteTemplate(caller token, r *http.Request) (any, error) {
	address := r.PathValue("url")
	if err := s.enforce(caller, "repositories", "delete", address); err != nil {
		return nil, err
	}
	i := s.templateFor(address)
	if i < 0 {
		return nil, notFound("repository credentials '%s' not found", address)
	}
	s.templates = slices.Delete(s.templates, i, i+1)
	return struct{}{}, nil
}
