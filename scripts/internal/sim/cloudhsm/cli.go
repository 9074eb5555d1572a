package cloudhsm

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/scripts/internal/sim"
)

// Client is a host's configuration and environment for cloudhsm-cli.
type Client struct {
	At              sim.Caller
	Address, Anchor string
	// Role and PIN are CLOUDHSM_ROLE and CLOUDHSM_PIN.
	Role, PIN string
	// SkipsAvailabilityCheck is configure-cli --disable-key-availability-check.
	SkipsAvailabilityCheck bool
}

// ListedUser is an entry of cloudhsm-cli user list.
type ListedUser struct {
	Username string   `json:"username"`
	Role     string   `json:"role"`
	Locked   string   `json:"locked"`
	MFA      []string `json:"mfa"`
	Quorum   []string `json:"quorum"`
	Coverage string   `json:"cluster-coverage"`
}

// CLI runs one command of cloudhsm-cli. What it prints on success is as in the User Guide.
func (s *Simulator) CLI(client Client, args ...string) (output string, exitCode int) {
	defer s.enter()()
	var reply struct {
		ErrorCode int `json:"error_code"`
		Data      any `json:"data"`
	}
	var err error
	if reply.Data, err = s.command(client, args); err != nil {
		reply.ErrorCode, reply.Data = 1, err.Error()
		if exitCode = 1; s.opts.CLIAlwaysExitsZero {
			exitCode = 0
		}
	}
	return string(must(json.MarshalIndent(reply, "", "  "))) + "\n", exitCode
}

func (s *Simulator) command(client Client, args []string) (any, error) {
	if len(args) < 2 || len(args)%2 != 0 {
		return nil, errors.New("unexpected arguments")
	}
	flags := map[string]string{}
	for pair := range slices.Chunk(args[2:], 2) {
		flags[pair[0]] = pair[1]
	}
	command := args[0] + " " + args[1]
	takes, known := map[string]string{
		"cluster activate": "--password", "user list": "", "key list": "--max-items", "user delete": "--role --username",
		"user create": "--password --role --username", "user change-password": "--password --role --username",
	}[command]
	if !known || strings.Join(slices.Sorted(maps.Keys(flags)), " ") != takes {
		return nil, errors.New("unexpected arguments")
	}
	c, err := s.reach(client.At, client.Address, client.Anchor)
	switch {
	case err != nil:
		return nil, err
	case command == "cluster activate":
		return "Cluster activation successful", s.activate(c, flags["--password"])
	case command == "user list":
		return map[string][]ListedUser{"users": c.listUsers()}, nil
	}
	by, pin, _ := strings.Cut(client.PIN, ":")
	if err := s.logIn(c, by, client.Role, pin); err != nil {
		return nil, err
	}
	if command == "key list" {
		if serving := slices.DeleteFunc(slices.Clone(c.hsms), func(h *hsm) bool { return h.State != active }); len(serving) < 2 && !client.SkipsAvailabilityCheck {
			return nil, complaint("Key does not meet the availability requirements - The key must be available on at least 2 HSMs before being used.")
		}
		return map[string]any{"matched_keys": []string{}, "total_key_count": 0, "returned_key_count": 0}, nil
	}
	return s.userCommand(c, by, args[1], flags)
}

func (s *Simulator) userCommand(c *cluster, by, verb string, flags map[string]string) (any, error) {
	name, role, password := strings.ToLower(flags["--username"]), flags["--role"], flags["--password"]
	err := checkPassword(password)
	switch {
	case c.State == modifying || c.State == rollingBack:
		err = complaint("The cluster is in limited-write mode")
	case c.users[by].Role != firstAdmin && (verb != "change-password" || by != name):
		err = complaint("The current user is not allowed to do this")
	case verb == "delete":
		err = s.deleteUser(c, name, role)
	case err != nil:
	case verb == "create":
		err = s.createUser(c, name, role, password)
	default:
		err = s.changePassword(c, by, name, role, password)
	}
	return struct {
		Username string `json:"username"`
		Role     string `json:"role"`
	}{name, role}, err
}

func (c *cluster) listUsers() (all []ListedUser) {
	users := map[string]User{firstAdmin: {Role: "unactivated-admin"}, "app_user": {Role: "internal(APPLIANCE_USER)"}}
	maps.Copy(users, c.users)
	for _, name := range slices.Sorted(maps.Keys(users)) {
		u, coverage := users[name], "full"
		if u.Partial {
			coverage = "inconsistent"
		}
		all = append(all, ListedUser{name, u.Role, strconv.FormatBool(u.Locked()), []string{}, []string{}, coverage})
	}
	return all
}
