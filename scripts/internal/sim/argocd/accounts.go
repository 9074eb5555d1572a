package argocd

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"
)

const (
	admin           = "admin"
	sessionLifetime = 24 * time.Hour
)

type token struct {
	account string
	issued  time.Time
	expires time.Time // zero for an API token
	revoked bool
}

// rule is one line of policy.csv.
type rule struct {
	account                  string
	resource, action, object *regexp.Regexp
}

// SetPolicy replaces policy.csv. It reads lines of the form
// "p, ACCOUNT, RESOURCE, ACTION, OBJECT, allow". The account admin may do anything.
func (s *Server) SetPolicy(csv string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.policy = nil
	for line := range strings.Lines(csv) {
		f := strings.Split(strings.Join(strings.Fields(line), ""), ",")
		if len(f) == 6 && f[0] == "p" && f[5] == "allow" {
			s.policy = append(s.policy, rule{f[1], glob(f[2]), glob(f[3]), glob(f[4])})
		}
	}
}

func glob(pattern string) *regexp.Regexp {
	return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
}

// SetPassword lets an account log in.
func (s *Server) SetPassword(account, password string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.passwords[account] = password
}

// IssueToken returns a new API token of an account.
func (s *Server) IssueToken(account string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.issue(token{account: account})
}

// RevokeTokens makes every token of an account invalid.
func (s *Server) RevokeTokens(account string) {
	s.changeTokens(account, func(t *token) { t.revoked = true })
}

// ExpireTokens ends every session and token of an account.
func (s *Server) ExpireTokens(account string) {
	s.changeTokens(account, func(t *token) { t.expires = time.Unix(1, 0) })
}

func (s *Server) changeTokens(account string, change func(*token)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for text, t := range s.tokens {
		if t.account == account {
			change(&t)
			s.tokens[text] = t
		}
	}
}

func (s *Server) issue(t token) string {
	text := rand.Text()
	t.issued = time.Now()
	s.tokens[text] = t
	return text
}

func unauthenticated(message string) error { return &Error{http.StatusUnauthorized, 16, message} }

func (s *Server) authenticate(r *http.Request) (token, error) {
	t, ok := s.tokens[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
	switch {
	case !ok:
		return t, unauthenticated("no session information")
	case !t.expires.IsZero() && time.Now().After(t.expires):
		return t, unauthenticated("invalid session: token has invalid claims: token is expired")
	case t.revoked:
		return t, unauthenticated(fmt.Sprintf("invalid session: account %s does not have token with id r%d", t.account, t.issued.Unix()))
	}
	return t, nil
}

func (s *Server) allows(caller token, resource, action, object string) bool {
	if caller.account == admin {
		return true
	}
	for _, r := range s.policy {
		if r.account == caller.account && r.resource.MatchString(resource) && r.action.MatchString(action) && r.object.MatchString(object) {
			return true
		}
	}
	return false
}

// enforce refuses with the details that Argo CD gives where they reveal nothing.
func (s *Server) enforce(caller token, resource, action, object string) error {
	if s.allows(caller, resource, action, object) {
		return nil
	}
	return fmt.Errorf("%w: %s, %s, %s, sub: %s, iat: %s", errDenied, resource, action, object, caller.account, caller.issued.UTC().Format(time.RFC3339))
}

func (s *Server) logIn(r *http.Request) (any, error) {
	var login struct{ Username, Password string }
	if err := decode(r, &login); err != nil {
		return nil, err
	}
	if password, ok := s.passwords[login.Username]; !ok || password != login.Password {
		return nil, unauthenticated("Invalid username or password")
	}
	return map[string]string{"token": s.issue(token{account: login.Username, expires: time.Now().Add(sessionLifetime)})}, nil
}

func (s *Server) userInfo(r *http.Request) (any, error) {
	if caller, err := s.authenticate(r); err == nil {
		return map[string]any{"loggedIn": true, "username": caller.account, "iss": "argocd"}, nil
	}
	return struct{}{}, nil
}

func (s *Server) createToken(caller token, r *http.Request) (any, error) {
	account := r.PathValue("name")
	if err := s.enforce(caller, "accounts", "update", account); err != nil {
		return nil, err
	}
	return map[string]string{"token": s.issue(token{account: account})}, nil
}

func (s *Server) canI(caller token, r *http.Request) (any, error) {
	value := "no"
	if s.allows(caller, r.PathValue("resource"), r.PathValue("action"), r.PathValue("object")) {
		value = "yes"
	}
	return map[string]string{"value": value}, nil
}
