package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/shared/connection"
)

func (a *app) connectionsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "connections", Short: "List the connections, without their credentials", Example: "  muster connections -o json", Args: arguments(0, 0),
		RunE: a.online(func(ctx context.Context, d *deployment, _ []string) error {
			connections, err := d.table.Connections(ctx)
			if err != nil {
				return err
			}
			rows := [][]string{{"SYSTEM", "NAME", "TARGET", "ADMIN", "KINDS", "HOSTS"}}
			for _, c := range connections {
				admin := "no"
				if c.Admin {
					admin = "yes"
				}
				rows = append(rows, []string{c.System, c.Name, targetOf(c), admin, cmp.Or(strings.Join(c.Kinds, ","), "all"), cmp.Or(strings.Join(c.Hosts, ","), "all")})
			}
			return a.print(connections, func() { a.out.table(rows) })
		}),
	}
}

func targetOf(c connection.Connection) string {
	if c.Hub != nil {
		return "hub " + cmp.Or(c.Hub.EKSCluster, "by kubeconfig")
	}
	return cmp.Or(c.URL, strings.TrimSpace(cmp.Or(c.RoleARN, "Muster's own account")+" "+c.Region))
}

func (a *app) disconnectCommand() *cobra.Command {
	return &cobra.Command{
		Use: "disconnect SYSTEM NAME", Short: "Remove a connection that no resource uses, and its credentials",
		Example: "  muster disconnect rancher staging", Args: arguments(1, 2),
		RunE: a.online(func(ctx context.Context, d *deployment, args []string) error {
			key, err := parseConnection(args)
			if err != nil {
				return err
			}
			if err := d.disconnect(ctx, key); err != nil {
				return err
			}
			return a.print(map[string]connection.Key{"removed": key}, func() {
				a.out.line(plain, "Connection %s is removed. Revoke its token or role where it was issued.", key)
			})
		}),
	}
}

func (d *deployment) disconnect(ctx context.Context, key connection.Key) error {
	c, found, err := d.table.Connection(ctx, key)
	switch {
	case err != nil:
		return err
	case !found:
		return fmt.Errorf("there is no connection %s; muster connections lists those there are", key)
	case key == connection.OwnAccount().Key():
		return fmt.Errorf("%s is Muster's own account, and is always there", key)
	}
	users, err := d.usersOf(ctx, key)
	if err != nil {
		return err
	}
	if len(users) > 0 {
		return fmt.Errorf("%s still uses connection %s, as one of %s; delete or release them first", users[0].Address(), key, count(len(users), "resource"))
	}
	vault, err := d.vault(ctx)
	if err != nil {
		return err
	}
	if err := vault.Delete(ctx, c.SecretName(d.prefix)); err != nil {
		return err
	}
	return d.table.DeleteConnection(ctx, key)
}
