package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/resource"
)

const largestSecret = 64 << 10

var errTooLarge = errors.New("it is larger than the 64 KB that Secrets Manager holds")

func (a *app) secretCommand() *cobra.Command {
	var write apiv1.SecretRequest
	set := &cobra.Command{
		Use:   "set NAME < FILE",
		Short: "Store stdin as a secret that documents can read",
		Long: `Stores stdin in Secrets Manager under PREFIX/inputs/, which NAME may leave out.
The newline after a one-line value is dropped. The next sweep or apply sends a
changed value on to the resources that use it. A write that would erase a
secret's keys is refused, and writes of different keys may run at once.`,
		Example: `  muster secret set prod-eu --key token < token.txt
  muster secret set muster/inputs/prod-eu --key kubeconfig < ~/.kube/prod-eu`,
		Args: arguments(1, 1),
		RunE: a.online(apiv1.Applier, func(ctx context.Context, d *deployment, args []string) error {
			return a.setSecret(ctx, d, args[0], write)
		}),
	}
	set.Flags().StringVar(&write.Key, "key", "", "set one `FIELD` of a JSON secret, and keep the others")
	set.Flags().BoolVar(&write.Replace, "replace", false, "discard all that the secret holds, its keys too")
	cmd := &cobra.Command{Use: "secret", Short: "Store the secrets that documents read", Example: set.Example, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(set)
	return cmd
}

func (a *app) setSecret(ctx context.Context, d *deployment, name string, write apiv1.SecretRequest) error {
	inputs := resource.InputPrefix(a.prefix)
	if !strings.HasPrefix(name, inputs) {
		if strings.HasPrefix(name, a.prefix+"/") || strings.Contains(name, "/inputs/") {
			return fmt.Errorf("this command stores secrets under %s only", inputs)
		}
		name = inputs + name
	}
	if err := resource.CheckSecretName(name); err != nil {
		return err
	}
	value, err := a.readSecret()
	if err != nil {
		return fmt.Errorf("read the secret from stdin: %w", err)
	}
	write.Name, write.Value = name, value
	if _, err := call(ctx, d, apiv1.SetSecret, write); err != nil {
		return err
	}
	return a.print(resource.Secret{FromSecret: name, Key: write.Key}, func() {
		if resource.CheckName(write.Key) == nil {
			name += ", key: " + write.Key
		} else if write.Key != "" {
			name += fmt.Sprintf(", key: %q", write.Key)
		}
		a.out.line(plain, "Stored. A document reads it with {fromSecret: %s}", name)
	})
}

func (a *app) readSecret() (string, error) {
	file, ok := a.env.Stdin.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		text, err := a.readTextFile("-")
		return withoutFinalNewline(text), err
	}
	fmt.Fprint(a.log, "Value (one line, not shown): ")
	typed, err := term.ReadPassword(int(file.Fd()))
	if fmt.Fprintln(a.log); err == nil && len(typed) == 0 {
		err = errors.New("it is empty")
	}
	return string(typed), err
}

// withoutFinalNewline leaves a text of several lines, such as a PEM key, as it is.
func withoutFinalNewline(text string) string {
	if line := strings.TrimRight(text, "\r\n"); !strings.Contains(line, "\n") {
		return line
	}
	return text
}

// readTextFile never repeats the path, which may be the secret itself.
func (a *app) readTextFile(path string) (string, error) {
	source := a.env.Stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", fmt.Errorf("this takes the path of a file: %w", errors.Unwrap(err))
		}
		defer file.Close()
		source = file
	}
	raw, err := io.ReadAll(io.LimitReader(source, 2*largestSecret+3))
	if err != nil {
		return "", err
	}
	if len(raw) > 2*largestSecret+2 {
		return "", errTooLarge
	}
	text, err := resource.Text(raw)
	switch {
	case err != nil:
		return "", err
	case len(text) > largestSecret:
		return "", errTooLarge
	case strings.TrimSpace(string(text)) == "":
		return "", errors.New("it is empty")
	}
	return string(text), nil
}
