package rancher

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
)

// ExtToken is the stand-in's own type for the tokens of ext.cattle.io, whose keys start with "ext/".
const ExtToken = "extToken"

const kubeTokensDepth = 7 // k8s/clusters/local/apis/GROUP/VERSION/tokens

func tokenType(name string) string {
	if strings.HasPrefix(name, "ext/") {
		return ExtToken
	}
	return "token"
}

func isKubeTokens(path []string) bool {
	start := strings.Join(path[:min(len(path), kubeTokensDepth)], "/")
	return start == "k8s/clusters/local/apis/ext.cattle.io/v1/tokens" || start == "k8s/clusters/local/apis/management.cattle.io/v3/tokens"
}

func kubeStatus(code int, reason, message string) (reply, error) {
	return reply{code, Object{"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": reason, "message": message, "code": code}}, nil
}

// routeKubeTokens serves both sorts of token from Kubernetes' API. Everyone has their own
// ext/ tokens there; all others are for administrators.
func (s *Server) routeKubeTokens(c *call) (reply, error) {
	prefix, name := "", strings.Join(c.path[kubeTokensDepth:], "/")
	switch isExt := c.path[4] == "ext.cattle.io"; {
	case isExt && s.legacy():
		return pageNotFound, nil
	case isExt:
		prefix = "ext/"
	case !c.admin:
		return kubeStatus(http.StatusForbidden, "Forbidden", "tokens.management.cattle.io is forbidden")
	}
	visible := func(r *record) bool { return r != nil && (c.admin || r.Object["userId"] == c.userID) }
	switch r := s.find(tokenType(prefix), prefix+name); {
	case name == "" && c.method == http.MethodPost && prefix != "":
		milliseconds, _ := strconv.ParseInt(fmt.Sprint(dig(c.body, "spec", "ttl")), 10, 64)
		token := s.mintExt(c.userID, text(c.body, "spec", "description"), time.Duration(milliseconds)*time.Millisecond)
		id, secret, _ := strings.Cut(token, ":")
		shown := asKubeToken(s.find(ExtToken, id))
		shown["status"] = Object{"value": secret, "bearerToken": token}
		return reply{http.StatusCreated, shown}, nil
	case name == "" && c.method == http.MethodGet:
		selector, err := labels.Parse(c.query.Get("labelSelector"))
		if err != nil {
			return kubeStatus(http.StatusBadRequest, "BadRequest", err.Error())
		}
		listed := []Object{}
		for _, r := range s.all(tokenType(prefix)).sorted {
			if visible(r) && selector.Matches(labels.Set{userLabel: text(r.Object, "labels", userLabel)}) {
				listed = append(listed, asKubeToken(r))
			}
		}
		return reply{http.StatusOK, Object{"kind": "TokenList", "items": listed}}, nil
	case !visible(r):
		return kubeStatus(http.StatusNotFound, "NotFound", fmt.Sprintf("tokens.%s %q not found", c.path[4], name))
	case c.method == http.MethodDelete:
		s.drop(r)
		fallthrough
	case c.method == http.MethodGet:
		return reply{http.StatusOK, asKubeToken(r)}, nil
	}
	return kubeStatus(http.StatusMethodNotAllowed, "MethodNotAllowed", "the stand-in does not simulate this call")
}

func asKubeToken(r *record) Object {
	o := r.Object
	name, isExt := strings.CutPrefix(r.key, "ext/")
	metadata := Object{"name": name, "creationTimestamp": o["created"], "labels": o["labels"]}
	fields := Object{"description": o["description"], "ttl": o["ttl"], "enabled": o["enabled"], "clusterName": o["clusterId"]}
	if isExt {
		fields["userID"] = o["userId"]
		return Object{"kind": "Token", "metadata": metadata, "spec": fields, "status": Object{"expired": expired(o), "expiresAt": o["expiresAt"]}}
	}
	_, secret, _ := strings.Cut(text(o, "token"), ":")
	maps.Copy(fields, Object{"kind": "Token", "metadata": metadata, "userId": o["userId"], "expiresAt": o["expiresAt"], "expired": false, "token": secret})
	return fields
}

func (s *Server) mintExt(userID, description string, ttl time.Duration) string {
	limit := s.minutes("auth-token-max-ttl-minutes")
	name, token := "ext/token-"+randomName(5), Object{"description": description}
	fillToken(token, name, userID, min(cmp.Or(max(ttl, 0), limit), limit))
	s.insert(ExtToken, name, token)
	return text(token, "token")
}

// AddExtToken returns a new ext/ token of the user admin.
func (s *Server) AddExtToken() string {
	defer s.lock()()
	return s.mintExt(AdminID, "", 0)
}
