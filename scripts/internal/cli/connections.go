package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/connection"
)

func (a *app) connectionsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "connections", Short: "List the connections, without their credentials", Example: "  muster connections -o json", Args: arguments(0, 0),
		RunE: a.online(apiv1.Reader, func(ctx context.Context, d *deployment, _ []string) error {
			connections, err := call(ctx, d, apiv1.Connections, apiv1.None{})
			if err != nil {
				return err
			}
			rows := [][]string{{"SYSTEM", "NAME", "TARGET", "ADMIN", "KINDS", "HOSTS", "APPROVERS"}}
			for _, c := range connections {
				admin := "no"
				if c.Admin {
					admin = "yes"
				}
				rows = append(rows, []string{c.System, c.Name, targetOf(c), admin, cmp.Or(strings.Join(c.Kinds, ","), "all"), cmp.Or(strings.Join(c.Hosts, ","), "all"), cmp.Or(strings.Join(c.Approvers, ","), "none")})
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
		RunE: a.online(apiv1.Administrator, func(ctx context.Context, d *deployment, args []string) error {
			key, err := parseConnection(args)
			if err != nil {
				return err
			}
			if _, err := call(ctx, d, apiv1.Disconnect, key); err != nil {
				return err
			}
			return a.print(map[string]connection.Key{"removed": key}, func() {
				a.out.line(plain, "Connection %s is removed. Revoke its token or role where it was issued.", key)
			})
		}),
	}
}
