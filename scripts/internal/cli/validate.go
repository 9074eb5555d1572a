package cli

import "github.com/spf13/cobra"

func (a *app) validateCommand() *cobra.Command {
	var paths []string
	cmd := &cobra.Command{
		Use:   "validate -f PATH",
		Short: "Check documents, without AWS",
		Example: `  muster validate -f fleet/
  muster validate -f cluster.yaml -o json   # the normalised documents`,
		RunE: func(*cobra.Command, []string) error {
			docs, err := a.readDocuments(paths)
			if err != nil {
				return err
			}
			if a.format != asText {
				return a.printDocuments(docs)
			}
			for _, doc := range docs {
				a.out.line(plain, "%s is valid", doc.Address())
			}
			a.out.line(green, "%s checked.", count(len(docs), "document"))
			return nil
		},
	}
	requireFiles(cmd, &paths)
	a.showHiddenFlag(cmd)
	return cmd
}
