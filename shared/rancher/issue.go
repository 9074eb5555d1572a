package rancher

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/resource"
)

// Rancher drops a token's labels, so its description ends with the mark.
const markStart = "[muster "

var allTokens = managementPlace("token", "")

// tokenRequest is what a token is asked to be. Its digest is stored, so renaming a
// field or rewording a description would replace every token.
type tokenRequest struct {
	Description string
	ClusterID   string
	// TTL is in seconds. Rancher cuts zero, or one too long, to its limit.
	TTL float64
	// Username is set for another user's token.
	Username string `json:",omitempty"`
}

func (o tokenRequest) life() time.Duration { return time.Duration(o.TTL * float64(time.Second)) }

func (o tokenRequest) digest() string { return encode.Digest(string(encode.JSON(o))) }

func (o tokenRequest) marked(s *subject) tokenRequest {
	o.Description = strings.TrimSpace(o.Description + " " + markStart + s.Mark.Nonce + "]")
	return o
}

func splitMark(token api.Object) (description, nonce string) {
	description = token.Text("description")
	if i := strings.LastIndex(description, markStart); i >= 0 {
		return strings.TrimSpace(description[:i]), strings.TrimSuffix(description[i+len(markStart):], "]")
	}
	return description, ""
}

func createToken(ctx context.Context, client *api.Client, o tokenRequest) (api.Object, error) {
	return client.CreateToken(ctx, o.Description, o.ClusterID, o.life())
}

// conceal keeps a token out of messages, and gives its secret half.
func conceal(services provider.Services, token string) string {
	_, secret, _ := strings.Cut(token, ":")
	services.Secrets.Conceal(token, secret)
	return secret
}

func revoke(ctx context.Context, client *api.Client, ids []string) (err error) {
	for _, id := range ids {
		if api.IsExt(id) {
			err = api.ExtTokens.Delete(ctx, client, id)
		} else {
			err = client.Delete(ctx, managementPlace("token", id).path())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// datesOf reads a token's dates. A controller fills in expiresAt only later.
func datesOf(token api.Object) storedToken {
	life := storedToken{ID: token.ID()}
	life.Created, _ = time.Parse(time.RFC3339, token.Text("created"))
	if ttl := token.Number("ttl"); ttl > 0 && !life.Created.IsZero() {
		life.Expires = life.Created.Add(time.Duration(ttl) * time.Millisecond)
	}
	return life
}

// due is true for the last third of a token's life, which leaves room for many
// sweeps to fail. A short-lived token gets two sweeps, or half its life.
func (t storedToken) due(now time.Time) bool {
	life := t.Expires.Sub(t.Created)
	return !t.Expires.IsZero() && t.Expires.Sub(now) < max(life/3, min(life/2, 20*time.Minute))
}

// markedTokens is the tokens that bear a resource's mark.
type markedTokens struct {
	// current is the one that the outputs hold, or nil.
	current api.Object
	others  []string
}

func (h markedTokens) all() []string {
	if h.current == nil {
		return h.others
	}
	return append([]string{h.current.ID()}, h.others...)
}

func observeTokens(ctx context.Context, v *view, s *subject) (marked markedTokens, err error) {
	if s.Memory.Token == (storedToken{}) {
		return marked, nil
	}
	byMark, err := v.index(ctx, allTokens, whole, "mark", func(token api.Object) string {
		_, nonce := splitMark(token)
		return nonce
	})
	for _, token := range byMark[s.Mark.Nonce] {
		switch {
		case token.Removing():
		case token.ID() == s.Memory.Token.ID:
			marked.current = token
			s.SawMark()
		default:
			marked.others = append(marked.others, token.ID())
		}
	}
	if err == nil && marked.current == nil && s.Memory.Token.ID != "" {
		if marked.current, err = v.read(ctx, managementPlace("token", s.Memory.Token.ID).path()); marked.current.Removing() {
			marked.current = nil
		}
	}
	return marked, err
}

// nextToken keeps a working token in the outputs. Differences are reported under the
// first output's name. A new token is stored before any other is revoked.
func nextToken(s *subject, marked markedTokens, o tokenRequest, renew bool, outputs ...string) proposal {
	t := &s.Memory.Token
	if s.Unconfirmed == StepIssueToken && !t.Issuing {
		if marked.current == nil {
			return propose(provider.Wait(shortWait, "waiting for Rancher to show the new token"))
		}
		s.Confirm()
	}
	life := *t
	if marked.current != nil {
		life = datesOf(marked.current)
	}
	// A token that no difference calls for is upkeep.
	issue := func(message string, differences ...events.Difference) proposal {
		t.Issuing = true
		expectOutputs(s, outputs...)
		d := provider.Act(StepIssueToken, message).Once(readLag)
		if len(differences) == 0 {
			return onlyUpkeep(d)
		}
		d.Diff = differences
		return propose(d)
	}
	expired := marked.current.Is("expired") || !life.Expires.IsZero() && s.Now.After(life.Expires)
	switch {
	case t.ID == "":
		return issue("making a token", diff.Of(outputs[0], "(secret)", nil))
	case t.RequestDigest != o.digest():
		return issue("making a token as the document now asks", diff.Secret(outputs[0]))
	case t.Issuing && (len(marked.others) > 0 || s.Unconfirmed == StepIssueToken):
		// Issuing alone proves nothing, as the core may have left the step untaken.
		return issue("making a token again")
	case t.Rotations < s.Rotations:
		return issue("replacing the token on request")
	case expired && !renew:
	case marked.current == nil && !expired:
		return issue("making a token in place of one that is gone", diff.Of(outputs[0], "present", "missing"))
	case marked.current["enabled"] == false:
		return issue("making a token in place of one that is disabled", diff.Of(outputs[0], "enabled", "disabled"))
	case renew && (expired || life.due(s.Now)):
		return issue("renewing the token")
	}
	if len(marked.others) > 0 {
		return onlyUpkeep(provider.Act(StepRevokeTokens, "revoking the old token").With(marked.others))
	}
	if expired {
		return propose(provider.Done("token " + t.ID + " has expired, and renew is false"))
	}
	return propose(provider.Done("token " + t.ID + " is valid"))
}

// issuesToken reports whether Muster makes a token for a document, which may hold references.
func (r *row) issuesToken(doc resource.Document) bool {
	var spec api.Object
	_ = json.Unmarshal(doc.Spec, &spec) // the reader has checked it
	return r.isToken() && doc.Import == "" || spec.Is("generateKubeconfig")
}

// issue mints a token, and remembers it once store has put it in the outputs.
func (e engine) issue(ctx context.Context, client *api.Client, s *subject, o tokenRequest, store func(token string) error) error {
	token, err := createToken(ctx, client, o.marked(s))
	if err != nil {
		return err
	}
	if err := store(token.Text("token")); err != nil {
		return fmt.Errorf("store token %s: %w", token.ID(), err)
	}
	s.Memory.Token = datesOf(token)
	s.Memory.Token.RequestDigest, s.Memory.Token.Rotations = o.digest(), s.Rotations
	return nil
}

// openSession logs a local user in. The session's token bears the mark, so one that a crash leaves is revoked later.
func (e engine) openSession(ctx context.Context, client *api.Client, s *subject, username, password string) (*api.Client, error) {
	login := api.Object{"type": "localProvider", "username": username, "password": password, "description": tokenRequest{Description: "Login"}.marked(s).Description}
	session, err := client.As("").Call(ctx, http.MethodPost, "/v1-public/login", login)
	if api.Status(err) == http.StatusNotFound {
		session, err = client.As("").Call(ctx, http.MethodPost, "/v3-public/localProviders/local?action=login", login)
	}
	conceal(e.services, session.Text("token"))
	return client.As(session.Text("token")), err
}
