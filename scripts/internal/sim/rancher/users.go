package rancher

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

func (s *Server) userKind() *kind {
	return &kind{
		prefix: "u-", finalized: true, admit: s.admitUser,
		show: func(c *call, shown Object) {
			shown["me"] = shown["id"] == c.userID
			// Rancher keeps only a hash, so not even the answer to a create has it.
			delete(shown, "password")
		},
		guard: func(c *call, r *record) error {
			if r.key == c.userID {
				return invalid("InvalidAction", "", "You cannot delete yourself")
			}
			return nil
		},
		dropped: func(r *record) {
			s.dropWhere("userId", r.key, "token", "globalRoleBinding", "clusterRoleTemplateBinding", "projectRoleTemplateBinding")
		},
		actions:           map[string]actionFunc{"setpassword": s.setPassword},
		collectionActions: map[string]actionFunc{"changepassword": s.changePassword},
	}
}

func (s *Server) admitUser(c *call, o, old Object) error {
	if local := any("local://" + text(o, "id")); !slices.Contains(items(o, "principalIds"), local) {
		o["principalIds"] = append(items(o, "principalIds"), local)
	}
	if old != nil {
		if o["id"] == c.userID && o["enabled"] == false {
			return invalid("InvalidAction", "", "You cannot deactivate yourself")
		}
		return nil
	}
	if len(s.all("user").where("username", text(o, "username"))) > 0 {
		return invalid("NotUnique", "username", "Username is already in use.")
	}
	return s.checkPassword(o, text(o, "password"))
}

func (s *Server) checkPassword(user Object, password string) error {
	least, _ := strconv.Atoi(s.setting("password-min-length"))
	switch {
	case utf8.RuneCountInString(password) < max(least, 1):
		return invalid("InvalidBodyContent", "", "Password must be at least %d characters", max(least, 1))
	case !s.legacy() && password == user["username"]:
		return invalid("InvalidBodyContent", "", "Password cannot be the same as username")
	}
	return nil
}

func (s *Server) storePassword(user *record, password string) error {
	if err := s.checkPassword(user.Object, password); err != nil {
		return err
	}
	user.set(Object{"password": password, "mustChangePassword": false})
	s.find("setting", "first-login").set(Object{"value": "false"})
	return nil
}

func (s *Server) setPassword(c *call, r *record) (any, error) {
	if err := s.storePassword(r, text(c.body, "newPassword")); err != nil {
		return nil, err
	}
	return s.render(c, r, false), nil
}

func (s *Server) changePassword(c *call, _ *record) (any, error) {
	user := s.find("user", c.userID)
	switch current := text(c.body, "currentPassword"); {
	case current != user.Object["password"]:
		return nil, invalid("InvalidBodyContent", "", "invalid current password")
	case !s.legacy() && current == c.body["newPassword"]:
		return nil, invalid("InvalidBodyContent", "", "The new password must not be the same as the current password")
	}
	return nil, s.storePassword(user, text(c.body, "newPassword"))
}

// directory holds what an auth provider knows, which only a search shows.
const directory = "directory"

// AddGroup makes a group known to an auth provider, by an id such as github_team://1.
func (s *Server) AddGroup(id, name string) {
	defer s.lock()()
	provider, _, _ := strings.Cut(id, "_")
	s.insert(directory, id, Object{"name": name, "principalType": "group", "provider": provider})
}

func (s *Server) searchPrincipals(c *call, _ *record) (any, error) {
	data := []Object{}
	for _, user := range s.all("user").sorted {
		if name := text(user.Object, "username"); name != "" && strings.HasPrefix(name, text(c.body, "name")) && c.body["principalType"] != "group" {
			data = append(data, Object{"id": "local://" + user.key, "type": "principal", "loginName": name, "name": user.Object["name"], "principalType": "user", "provider": "local"})
		}
	}
	for _, r := range s.all(directory).sorted {
		if sort := text(c.body, "principalType"); strings.HasPrefix(text(r.Object, "name"), text(c.body, "name")) && (sort == "" || sort == r.Object["principalType"]) {
			data = append(data, Object{"id": r.key, "type": "principal", "name": r.Object["name"], "principalType": r.Object["principalType"], "provider": r.Object["provider"]})
		}
	}
	return Object{"type": "collection", "resourceType": "principal", "data": data}, nil
}

func (s *Server) routeLogin(c *call, path string) (reply, error) {
	current := path == "v1-public/login" && !s.legacy()
	older := strings.EqualFold(path, "v3-public/localProviders/local") && c.query.Get("action") == "login" && (s.legacy() || s.featureIsOn("v3-public"))
	if c.method != http.MethodPost || !current && !older {
		return pageNotFound, nil
	}
	if current && c.body["type"] != "localProvider" {
		return reply{}, refuse(http.StatusBadRequest, "BadRequest", "unknown authentication provider")
	}
	users := s.all("user").where("username", text(c.body, "username"))
	if spend(&s.switches.StartingLogins) || len(users) == 0 || users[0].Object["password"] != text(c.body, "password") {
		return reply{}, refuse(http.StatusUnauthorized, "Unauthorized", "authentication failed")
	}
	if users[0].Object["enabled"] == false {
		return reply{}, refuse(http.StatusForbidden, "PermissionDenied", "Permission Denied")
	}
	name := s.freeName("token", "", "token-")
	token := Object{"description": text(c.body, "description"), "isDerived": false}
	secret := s.mint(name, users[0].key, s.minutes("auth-user-session-ttl-minutes"), token)
	return reply{http.StatusCreated, Object{"id": name, "type": "token", "baseType": "token", "token": secret, "expiresAt": token["expiresAt"]}}, nil
}
