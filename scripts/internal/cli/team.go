package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
	"github.com/muster/muster/shared/team"
)

func (a *app) whoAmICommand() *cobra.Command {
	return &cobra.Command{
		Use: "whoami", Short: "Show who AWS says you are, your level and your team", Example: "  muster whoami -o json", Args: arguments(0, 0),
		RunE: a.online(apiv1.Reader, func(ctx context.Context, d *deployment, _ []string) (err error) {
			for _, level := range []apiv1.Level{apiv1.Administrator, apiv1.Applier, apiv1.Team, apiv1.Reader} {
				var who apiv1.Identity
				if who, err = callAt(ctx, d, level, apiv1.WhoAmI, apiv1.None{}); err == nil {
					return a.print(who, func() {
						a.out.table([][]string{{"caller", who.Caller}, {"level", string(who.Level)}, {"team", cmp.Or(who.Team, "(none)")}})
					})
				} else if !isAccessDenied(err) {
					return err
				}
			}
			return fmt.Errorf("you hold none of Muster's policies: %w", errors.Unwrap(err))
		}),
	}
}

// teamFile may repeat the team's name, as muster team list prints it.
type teamFile struct {
	Name string `json:"name" doc:"The team's name, if the file repeats it."`
	team.Rules
}

func (a *app) teamCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "team", Short: "Say what each team may do", Args: cobra.NoArgs,
		Example: "  muster team set checkout -f checkout.yaml\n  muster team list\n  muster team remove checkout",
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.setTeamCommand(), a.listTeamsCommand(), a.removeTeamCommand())
	return cmd
}

func (a *app) setTeamCommand() *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use: "set NAME -f FILE", Short: "Store a team's rules, in place of any that it had",
		Long:    "What the rules do not list is refused. muster explain team describes the file.",
		Example: "  muster team set checkout -f checkout.yaml", Args: arguments(1, 1),
		RunE: a.online(apiv1.Administrator, func(ctx context.Context, d *deployment, args []string) error {
			if path == "" {
				return errors.New("name the file of the team's rules with -f; muster explain team describes it")
			}
			var file teamFile
			if err := a.reader().DecodeFile(resource.TypeOf[teamFile](), path, &file); err != nil {
				return err
			}
			if file.Name != "" && file.Name != args[0] {
				return fmt.Errorf("the file is for team %q, and the command names %q", file.Name, args[0])
			}
			rules := team.Team{Name: args[0], Rules: file.Rules}
			if err := rules.Normalize(a.reader()); err != nil {
				return err
			}
			warnings, err := call(ctx, d, apiv1.SetTeam, rules)
			if err != nil {
				return err
			}
			a.log.paragraph(yellow, "", strings.Join(warnings, "\n"))
			return a.print(rules, func() {
				a.out.line(plain, "Team %s is stored. Give its roles the policy %s-team-%s.", rules.Name, a.prefix, d.aws.Region)
			})
		}),
	}
	cmd.Flags().StringVarP(&path, "file", "f", "", "the YAML or JSON `FILE` of the rules, or - for stdin")
	return cmd
}

func (a *app) listTeamsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the teams and their rules", Example: "  muster team list -o yaml", Args: arguments(0, 0),
		RunE: a.online(apiv1.Administrator, func(ctx context.Context, d *deployment, _ []string) error {
			teams, err := call(ctx, d, apiv1.Teams, apiv1.None{})
			if err != nil {
				return err
			}
			return a.print(orEmpty(teams), func() {
				if len(teams) == 0 {
					a.log.line(plain, "There are no teams; add one with: muster team set NAME -f FILE")
				}
				for _, t := range teams {
					a.out.line(bold, "%s", t.Name)
					var rows [][]string
					row := func(rule string, listed []string) {
						rows = append(rows, []string{"  " + rule, cmp.Or(strings.Join(listed, ", "), "none")})
					}
					row("principals", t.Principals)
					row("connections", t.Connections)
					row("kinds", t.Kinds)
					row("clusters", t.DescribeClusters())
					row("roleTemplates", t.RoleTemplates)
					row("argocdProjects", t.ArgoCDProjects)
					a.out.table(rows)
				}
			})
		}),
	}
}

func (a *app) removeTeamCommand() *cobra.Command {
	return &cobra.Command{
		Use: "remove NAME", Short: "Remove a team's rules, and leave its resources", Example: "  muster team remove checkout", Args: arguments(1, 1),
		RunE: a.online(apiv1.Administrator, func(ctx context.Context, d *deployment, args []string) error {
			out, err := call(ctx, d, apiv1.RemoveTeam, args[0])
			if err != nil {
				return err
			}
			return a.print(out, func() {
				if a.out.line(plain, "Team %s is removed.", args[0]); out.Left > 0 {
					a.out.line(yellow, "It leaves %s: muster list --team %s shows them, and an applier hands them on with muster transfer.", count(out.Left, "resource"), args[0])
				}
			})
		}),
	}
}

func (a *app) transferCommand() *cobra.Command {
	var toTeam, toSet string
	var unowned bool
	var p waiting
	cmd := &cobra.Command{
		Use:   "transfer ADDRESS... --team NAME | --set NAME | --no-owner",
		Short: "Give resources another owner, and leave their objects as they are",
		Long: `Hands resources to a team, to a set, to a team's set, or to nobody. Hand over what
depends on them too, as no reference crosses into or out of a team unless it is
shared.`,
		Example: `  muster transfer rancher.Project/checkout rancher.Namespace/checkout-web --team checkout
  muster transfer rancher.Project/search --set platform`,
		Args:              arguments(1, anyNumber),
		ValidArgsFunction: a.completeAddress,
		RunE: a.online(apiv1.Applier, func(ctx context.Context, d *deployment, args []string) error {
			if unowned == (toTeam+toSet != "") {
				return errors.New("name the new owner with --team, --set or both, or give --no-owner")
			}
			request := asking(state.VerbTransfer, toSet, nil)
			request.Team = toTeam
			return a.order(ctx, d, p, args, request)
		}),
	}
	cmd.Flags().StringVar(&toTeam, "team", "", "the `NAME` of the team that is to own them")
	cmd.Flags().StringVar(&toSet, "set", "", "the `NAME` of the set that is to own them")
	cmd.Flags().BoolVar(&unowned, "no-owner", false, "leave them to no team and no set")
	p.timeoutFlag(cmd)
	return cmd
}
