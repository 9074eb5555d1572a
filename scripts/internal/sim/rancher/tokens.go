package rancher

import (
	"encoding/base64"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

func (s *Server) tokenKind() *kind {
	return &kind{
		prefix: "token-", admit: s.admitToken,
		stored: func(_ *call, r *record, _ Object) {
			r.Object["labels"] = Object{userLabel: r.Object["userId"], "cattle.io/creator": "norman"}
		},
		show: func(c *call, shown Object) {
			shown["current"], shown["expired"] = shown["id"] == c.tokenID && !isTrue(shown, "isDerived"), expired(shown)
		},
		guard: func(c *call, r *record) error {
			if r.key == c.tokenID && !isTrue(r.Object, "isDerived") {
				return refuse(http.StatusBadRequest, "BadRequest", "Cannot delete token for current session. Use logout instead")
			}
			return nil
		},
		collectionActions: map[string]actionFunc{"logout": func(c *call, _ *record) (any, error) {
			s.drop(s.find("token", c.tokenID))
			return nil, nil
		}},
	}
}

const userLabel = "authn.management.cattle.io/token-userId"

// admitToken keeps only the description, the cluster and the lifetime, which it cuts to the server's limit.
func (s *Server) admitToken(c *call, o, _ Object) error {
	milliseconds, _ := o["ttl"].(int64)
	ttl := time.Duration(milliseconds) * time.Millisecond
	if limit := s.minutes("auth-token-max-ttl-minutes"); limit > 0 && (milliseconds <= 0 || milliseconds > limit.Milliseconds()) {
		ttl = limit
	}
	maps.DeleteFunc(o, func(field string, _ any) bool {
		return !slices.Contains([]string{"id", "description", "clusterId"}, field)
	})
	o["isDerived"] = true
	fillToken(o, text(o, "id"), c.userID, ttl)
	return nil
}

func fillToken(token Object, name, userID string, ttl time.Duration) {
	maps.Copy(token, Object{
		"name": name, "token": name + ":" + randomName(54), "userId": userID, "userPrincipal": "local://" + userID,
		"authProvider": "local", "enabled": true, "ttl": ttl.Milliseconds(), "expiresAt": "",
	})
	if ttl > 0 {
		token["expiresAt"] = timestamp(time.Now().Add(ttl))
	}
}

// mint stores a token and returns its name:secret.
func (s *Server) mint(name, userID string, ttl time.Duration, token Object) string {
	fillToken(token, name, userID, ttl)
	ensure(token, "labels")[userLabel] = userID
	s.insert("token", name, token)
	return text(token, "token")
}

func expired(token Object) bool {
	end, err := time.Parse(time.RFC3339, text(token, "expiresAt"))
	return err == nil && time.Now().After(end)
}

func (s *Server) authenticate(c *call) error {
	if c.userID != "" {
		return nil
	}
	scheme, presented, _ := strings.Cut(c.header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Basic") {
		decoded, _ := base64.URLEncoding.DecodeString(presented)
		presented = string(decoded)
	} else if !strings.EqualFold(scheme, "Bearer") {
		return errUnauthenticated
	}
	name, _, _ := strings.Cut(presented, ":")
	token := s.object(tokenType(name), name)
	user := s.object("user", text(token, "userId"))
	if token["token"] != presented || token["enabled"] == false || expired(token) || user == nil || user["enabled"] == false {
		return errUnauthenticated
	}
	if clusterID := text(token, "clusterId"); clusterID != "" && (len(c.path) < 3 || !strings.HasPrefix(c.path[1], "cluster") || c.path[2] != clusterID) {
		return errUnauthenticated
	}
	c.userID, c.tokenID = text(token, "userId"), name
	c.admin = s.hasGlobalRole(c.userID, "admin")
	return nil
}
