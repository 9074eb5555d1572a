package rancher_test

import (
	"testing"

	"github.com/muster/muster/shared/connection"
)

func TestATargetInRanchersOwnClusterNeedsAnAdminConnection(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.EditConnection("rancher/default", func(c *connection.Settings) { c.Admin = false })
	s.fails("MultiClusterApp/it", `catalogName: library, templateName: chart, roles: [project-owner], targets: [{projectId: "$project"}, {projectId: "local:p-abcde"}]`,
		"not marked admin")
}
