package snapshot

import (
	"encoding/json"
	"fmt"
	"os"
)

// Where the templates for StackSets are kept, from the module's root.
const (
	MemberPath       = "infra/member-account.json"
	MemberEventsPath = "infra/member-events.json"
)

// The templates of an activation instance, and of its reader in Muster's account.
const (
	ActivationPath       = "infra/activation-instance.json"
	ActivationReaderPath = "infra/activation-reader.json"
)

// RenderMember is Render for a template that is deployed, and so keeps every section.
func RenderMember(templateFile string) ([]byte, error) {
	raw, err := os.ReadFile(templateFile)
	if err != nil {
		return nil, err
	}
	var template map[string]any
	if err := json.Unmarshal(raw, &template); err != nil {
		return nil, fmt.Errorf("read %s: %w", templateFile, err)
	}
	return []byte(layOut(template, "") + "\n"), nil
}
