package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/scripts/internal/migrate"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/shell"
)

type migrateFlags struct {
	folder, namePrefix, secretFolder string
	connections                      []string
	storeSecrets                     bool
}

func (a *app) migrateCommand() *cobra.Command {
	var f migrateFlags
	cmd := &cobra.Command{
		Use:   "migrate FILE --out DIR",
		Short: "Turn a Terraform state or a Pulumi stack export into documents",
		Long: `Writes documents that take over the Rancher, Argo CD and CloudHSM objects of a
Terraform or OpenTofu state or a Pulumi stack export, and the blocks or commands
that make the old tool forget them. FILE may be - for stdin. No secret is printed
or written to disk, and no file is overwritten. Only --store-secrets needs AWS.`,
		Example: `  terraform state pull | muster migrate - --out fleet --store-secrets
  pulumi stack export --show-secrets | muster migrate - --out fleet
  muster migrate terraform.tfstate --out fleet --connection rancher2.admin=default`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.migrate(cmd.Context(), args[0], f) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.folder, "out", "", "the `DIR` to write into")
	flags.BoolVar(&f.storeSecrets, "store-secrets", false, "store the state's secrets in Secrets Manager, where the documents read them")
	flags.StringArrayVar(&f.connections, "connection", nil, "give a provider configuration's documents a connection, as `PROVIDER=NAME`; may be repeated")
	flags.StringVar(&f.secretFolder, "secret-folder", "migrated", "the secrets' `FOLDER` under PREFIX/inputs/")
	namePrefixFlag(cmd, &f.namePrefix)
	_ = cmd.MarkFlagRequired("out") // the flag exists
	return cmd
}

func namePrefixFlag(cmd *cobra.Command, prefix *string) {
	cmd.Flags().StringVar(prefix, "name-prefix", "", "start every document's name with `TEXT`, such as prod-")
}

func (a *app) migrateOptions(f migrateFlags) (migrate.Options, error) {
	inputs := resource.InputPrefix(a.prefix)
	folder := inputs + strings.Trim(strings.TrimPrefix(f.secretFolder, inputs), "/")
	options := migrate.Options{Reader: a.reader(), Connections: map[string]string{}, NamePrefix: f.namePrefix, SecretFolder: folder + "/"}
	for _, pair := range f.connections {
		// A provider's key may hold = too.
		i := strings.LastIndex(pair, "=")
		if i < 1 {
			return options, fmt.Errorf("--connection %s is not PROVIDER=NAME, such as rancher2.admin=default", shell.Quote(pair))
		}
		if err := resource.CheckName(pair[i+1:]); err != nil {
			return options, fmt.Errorf("--connection: %w", err)
		}
		options.Connections[pair[:i]] = pair[i+1:]
	}
	if err := resource.CheckSecretName(folder); err != nil {
		return options, fmt.Errorf("--secret-folder: %w", err)
	}
	return options, nil
}

func (a *app) readState(path string) (*migrate.State, error) {
	if path == "-" {
		return migrate.Read(a.env.Stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	switch info, err := file.Stat(); {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, errors.New("it is a folder; give the state's file, or pipe the state to: muster migrate -")
	case info.Size() > migrate.MaxStateBytes:
		return nil, migrate.ErrTooLarge
	}
	return migrate.Read(file)
}

func (a *app) migrate(ctx context.Context, path string, f migrateFlags) error {
	options, err := a.migrateOptions(f)
	if err != nil {
		return err
	}
	var result *migrate.Result
	state, err := a.readState(path)
	if err == nil {
		result, err = migrate.Convert(state, options)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", map[bool]string{true: "stdin", false: path}[path == "-"], err)
	}
	if len(result.Documents) == 0 {
		a.showNotes(a.log, "Left out", result.LeftOut, shownNotes)
		return errors.New("the state holds nothing that Muster can take over, so nothing was written")
	}
	files, err := documentFiles(result.Documents)
	if err != nil {
		return err
	}
	out := folder{f.folder, slices.Concat(files, result.Files, []migrate.File{a.reportFile(result)})}
	// A refusal of either kind comes before any file is written.
	if err := out.check(); err != nil {
		return err
	}
	if f.storeSecrets {
		if err := a.storeSecrets(ctx, result.Secrets); err != nil {
			return err
		}
	}
	if err := out.write(); err != nil {
		return err
	}
	return a.print(result, func() { a.showMigration(result, f) })
}

// storeSecrets overwrites none: another state's resource of the same name may have stored it.
func (a *app) storeSecrets(ctx context.Context, secrets []migrate.Secret) error {
	if len(secrets) == 0 {
		return nil
	}
	d, err := a.open(ctx, apiv1.Applier)
	if err != nil {
		return err
	}
	_, err = inParallel(ctx, secrets, func(ctx context.Context, secret migrate.Secret) (apiv1.None, error) {
		return call(ctx, d, apiv1.SetSecret, apiv1.SecretRequest{Name: secret.Name, Value: secret.Reveal(), OnlyNew: true})
	})
	if err != nil {
		return fmt.Errorf("store the secrets: %w\nNo file was written. Run this again; if a secret has another value, first replace it with muster secret set, or pick other names with --secret-folder", err)
	}
	return nil
}

// shownNotes is how many of a list the terminal gets. The report has all.
const shownNotes = 20

func (a *app) showNotes(to screen, title string, notes []migrate.Note, most int) {
	if len(notes) == 0 {
		return
	}
	to.line(yellow, "%s:", title)
	for _, note := range notes[:min(most, len(notes))] {
		to.line(plain, "  %s: %s", note.About, note.Text)
	}
	if len(notes) > most {
		to.line(plain, "  and %d more; see %s", len(notes)-most, migrate.ReportFile)
	}
}

func (a *app) showFindings(to screen, result *migrate.Result, most int) {
	if len(result.Connections) > 0 {
		rows := [][]string{{"PROVIDER", "SYSTEM", "CONNECTION"}}
		for _, c := range result.Connections {
			rows = append(rows, []string{c.Provider, c.System, c.Name})
		}
		to.table(rows)
	}
	a.showNotes(to, "Left out", result.LeftOut, most)
	a.showNotes(to, "Notes", result.Notes, most)
	var others []migrate.Note
	for _, name := range slices.Sorted(maps.Keys(result.Others)) {
		others = append(others, migrate.Note{About: name, Text: fmt.Sprint(result.Others[name])})
	}
	a.showNotes(to, "Not for Muster, and still "+result.Tool+"'s", others, most)
}

func (a *app) reportFile(result *migrate.Result) migrate.File {
	var text strings.Builder
	to := newScreen(&text)
	a.showFindings(to, result, len(result.LeftOut)+len(result.Notes)+len(result.Others))
	if len(result.Secrets) > 0 {
		to.line(plain, "Secrets, which --store-secrets stores. Without it, give each the value that its object has now:")
	}
	for _, secret := range result.Secrets {
		for _, key := range secret.Keys {
			to.line(plain, "  %s", resource.Secret{FromSecret: secret.Name, Key: key}.SetCommand())
		}
	}
	to.line(plain, "Documents:")
	for _, move := range result.Moved {
		to.line(plain, "  %s: %s", move.To, move.From)
	}
	return migrate.File{Name: migrate.ReportFile, Text: text.String()}
}

func (a *app) showMigration(result *migrate.Result, f migrateFlags) {
	a.showFindings(a.out, result, shownNotes)
	a.out.line(green, "%s written to %s.", count(len(result.Documents), "document"), f.folder)
	switch secrets := count(len(result.Secrets), "secret"); {
	case len(result.Secrets) == 0:
	case f.storeSecrets:
		a.out.line(green, "%s stored.", secrets)
	default:
		a.out.line(yellow, "%s not stored: run this again with --store-secrets, or see %s.", secrets, migrate.ReportFile)
	}
	a.out.line(plain, "Read them before you commit them: a secret with a harmless name and no sensitive mark cannot be recognised.")
	a.out.line(plain, "Next: %s, then apply. After that, %s makes %s forget them, except where a note says otherwise.", shell.Command("muster", "plan", "-f", f.folder), result.Files[0].Name, result.Tool)
}
