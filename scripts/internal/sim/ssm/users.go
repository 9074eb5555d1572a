package ssm

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/scripts/internal/sim"
	"github.com/muster/muster/scripts/internal/sim/cloudhsm"
)

// logins is what users.sh keeps on the instance for one cluster.
type logins struct {
	tries            []string
	worked, replaced string
}

// userScript plays users.sh with the same commands of cloudhsm-cli. The tests hold the two to the same scenarios.
type userScript struct {
	*Activator
	set    map[string]string
	client cloudhsm.Client
	logins *logins
	out    strings.Builder
	reply  string
	users  map[string]cloudhsm.ListedUser
}

func (a *Activator) runUserScript(at sim.Caller, set map[string]string) Result {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.logins == nil {
		a.logins = map[string]*logins{}
	}
	if a.logins[set["cluster_id"]] == nil {
		a.logins[set["cluster_id"]] = &logins{}
	}
	u := &userScript{Activator: a, set: set, logins: a.logins[set["cluster_id"]], client: cloudhsm.Client{At: at, Address: set["hsm_address"], Anchor: set["trust_anchor"], Role: "admin", SkipsAvailabilityCheck: true}}
	if err := u.run(); err != nil {
		return Result{ExitCode: 1, Stdout: u.out.String(), Stderr: err.Error() + "\n"}
	}
	return Result{Stdout: u.out.String() + "done=true\n"}
}

func (u *userScript) read(arn, version, stage string) (Secret, error) {
	return u.ReadSecret(u.client.At, SecretQuery{arn, u.set["reader_role"], version, stage})
}

func (u *userScript) hsm(args ...string) bool {
	u.reply, _ = u.HSM.CLI(u.client, args...)
	return strings.Contains(u.reply, `"error_code": 0`)
}

func (u *userScript) refuse(format string, args ...any) error {
	u.out.WriteString("final=true\n")
	return fmt.Errorf(format, args...)
}

func (u *userScript) report() (cloudhsm.ListedUser, error) {
	var reply struct {
		Data struct{ Users []cloudhsm.ListedUser }
	}
	if !u.hsm("user", "list") || json.Unmarshal([]byte(u.reply), &reply) != nil {
		return cloudhsm.ListedUser{}, fmt.Errorf("cloudhsm-cli could not list the users at %s: %s", u.client.Address, u.reply)
	}
	u.users = map[string]cloudhsm.ListedUser{}
	for _, user := range reply.Data.Users {
		u.users[user.Username] = user
	}
	user := u.users[u.set["username"]]
	fmt.Fprintf(&u.out, "role=%s\nlocked=%s\ncoverage=%s\n", user.Role, user.Locked, user.Coverage)
	return user, nil
}

func (u *userScript) tryLogin(secret Secret) bool {
	l := u.logins
	others := slices.DeleteFunc(slices.Clone(l.tries), func(version string) bool { return version == secret.Version })
	if secret.Version == "" || len(l.tries) >= 3 || len(l.tries)-len(others) >= 2 {
		return false
	}
	l.tries, u.client.PIN = append(l.tries, secret.Version), "admin:"+secret.Text
	if !u.hsm("key", "list", "--max-items", "1") {
		return false
	}
	l.tries, l.worked = nil, secret.Version
	fmt.Fprintf(&u.out, "login=%s\n", secret.Version)
	return true
}

func (u *userScript) logIn(first, second Secret) error {
	switch admin := u.users["admin"]; {
	case admin.Locked != "false":
		return u.refuse("The user admin is locked. Another admin unlocks it with cloudhsm-cli user change-password.")
	case admin.Coverage != "full":
		return u.refuse("The user admin is not on every HSM.")
	case second.Version == first.Version:
		second = Secret{}
	case second.Version != "" && second.Version == u.logins.worked:
		first, second = second, first
	}
	if u.reply = "no login was tried, to keep admin from being locked"; u.tryLogin(first) || u.tryLogin(second) {
		return nil
	}
	return u.refuse("No stored password logs admin in (%s). Store the right one in %s. After three wrong logins, also log in once by hand and remove "+
		"/opt/cloudhsm/etc/muster-%s.tries from the instance.", u.reply, u.set["admin_secret"], u.set["cluster_id"])
}

func (u *userScript) change(verb string, more ...string) error {
	if u.hsm(append([]string{"user", verb, "--username", u.set["username"], "--role", u.set["user_role"]}, more...)...) {
		return nil
	}
	return fmt.Errorf("cloudhsm-cli user %s failed for %s: %s", verb, u.set["username"], u.reply)
}

func (u *userScript) run() (err error) {
	task, name := u.set["task"], u.set["username"]
	var current, pending, own Secret
	if task != "check" {
		pending, _ = u.read(u.set["admin_secret"], "", "AWSPENDING")
		if current, err = u.read(u.set["admin_secret"], "", ""); err != nil {
			return err
		}
		if pending.Version == "" && current.Version == u.logins.replaced {
			return fmt.Errorf("%s still gives the password that admin had before", u.set["admin_secret"])
		}
	}
	if task == "set" {
		if own, err = u.read(u.set["user_secret"], u.set["user_version"], u.set["user_stage"]); err != nil {
			return err
		}
		if name == "admin" {
			pending = own
		}
	}
	user, err := u.report()
	switch {
	case err != nil || task == "check" || task == "delete" && user.Role == "":
		return err
	case user.Role != "" && user.Role != u.set["user_role"]:
		return u.refuse("The user %s has the role %s, not %s.", name, user.Role, u.set["user_role"])
	}
	if err = u.logIn(current, pending); err != nil || task == "login" {
		return err
	}
	if task == "delete" {
		err = u.change("delete")
	} else {
		err = u.setUser(user, own)
	}
	if err != nil {
		return err
	}
	if user, err = u.report(); err == nil && task == "set" && user.Coverage != "full" {
		return fmt.Errorf("the user %s did not reach every HSM", name)
	}
	return err
}

func (u *userScript) setUser(user cloudhsm.ListedUser, own Secret) error {
	if user.Coverage != "full" {
		if err := u.change("create", "--password", own.Text); err != nil {
			return err
		}
	}
	isAdmin := user.Username == "admin"
	if user.Role == "" || isAdmin && u.logins.worked == own.Version || u.set["change"] == "" && user.Locked == "false" {
		return nil
	}
	if err := u.change("change-password", "--password", own.Text); err != nil || !isAdmin {
		return err
	}
	if u.logins.replaced = u.logins.worked; !u.tryLogin(own) {
		return fmt.Errorf("the new password of admin does not log in: %s", u.reply)
	}
	return nil
}
