package migrate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/muster/muster/shared/resource"
)

// MaxStateBytes is some ten times a state of 10,000 resources.
const MaxStateBytes = 256 << 20

// ErrTooLarge refuses a state past MaxStateBytes.
var ErrTooLarge = fmt.Errorf("it is larger than %d MB, which is the limit", MaxStateBytes>>20)

// State is what Terraform, OpenTofu or Pulumi has made.
type State struct {
	tool    tool
	objects []*object
}

// tool is what differs between the old tools once their states are read.
type tool interface {
	name() string
	// forget gives the files that make the tool let go of the objects that moved.
	forget(objects []*object) (files []File, notes []Note)
}

// object is one instance of a resource.
type object struct {
	// address and typeName are as the tool prints them.
	address, typeName string
	// provider and sort are the two halves of the type, in one spelling for both tools: rancher2 and clusterv2.
	provider, sort string
	// configuration names the provider's configuration, such as rancher2.admin, and alias its default connection.
	configuration, alias string
	// names are those that its document could have, the shortest first.
	names []string
	// unfit is why the object cannot move, whatever its type.
	unfit string
	// load gives what was asked for, and what the provider reported. Most objects of a state are never decoded.
	load func() (inputs, outputs tree, err error)

	// moved is set for an object that the tool is to forget.
	moved bool
}

const howToGetOne = "give what `terraform state pull`, `tofu state pull` or `pulumi stack export --show-secrets` prints"

// Read tells the tool by the state's own fields. No error quotes the state, which holds secrets.
func Read(from io.Reader) (*State, error) {
	raw, err := io.ReadAll(io.LimitReader(from, MaxStateBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(raw) > MaxStateBytes:
		return nil, ErrTooLarge
	}
	if raw, err = resource.Text(raw); err != nil {
		return nil, errors.New("it is not UTF-8 text, so it may be in another encoding, compressed, encrypted or a saved plan; " + howToGetOne)
	}
	var head struct {
		Version       json.RawMessage
		Resources     []terraformResource
		Deployment    *pulumiDeployment
		Checkpoint    *struct{ Latest *pulumiDeployment }
		EncryptedData present `json:"encrypted_data"`
		FormatVersion present `json:"format_version"`
		Sops, Backend present
		Lineage       present
		Modules       present
	}
	// An encrypted file keeps its keys, but not the types of its values.
	err = json.Unmarshal(raw, &head)
	switch version := string(head.Version); {
	case bool(head.EncryptedData):
		return nil, errors.New("it is encrypted by OpenTofu; pipe `tofu state pull` to this command, which decrypts it")
	case bool(head.Sops):
		return nil, errors.New("it is encrypted by SOPS; pipe `sops decrypt` to this command")
	case err != nil:
		return nil, explainJSON(raw, err)
	case bool(head.FormatVersion):
		return nil, errors.New("it is the output of `show -json`, which does not say which provider configuration made what; " + howToGetOne)
	case head.Checkpoint != nil:
		return readPulumi(version, head.Checkpoint.Latest)
	case head.Deployment != nil:
		return readPulumi(version, head.Deployment)
	case bool(head.Backend):
		return nil, errors.New("it only says which backend holds the state; " + howToGetOne)
	case head.Resources != nil || bool(head.Lineage || head.Modules):
		return readTerraform(version, head.Resources)
	}
	return nil, errors.New("it is JSON, but no state of Terraform, OpenTofu or Pulumi; " + howToGetOne)
}

// present notes that a field is there, and keeps nothing of it.
type present bool

func (p *present) UnmarshalJSON([]byte) error {
	*p = true
	return nil
}

func explainJSON(raw []byte, err error) error {
	text := bytes.TrimSpace(raw)
	syntax, _ := errors.AsType[*json.SyntaxError](err)
	mismatch, _ := errors.AsType[*json.UnmarshalTypeError](err)
	lineAt := func(offset int64) int { return 1 + bytes.Count(raw[:min(int(offset), len(raw))], []byte("\n")) }
	switch {
	case len(text) == 0:
		return errors.New("it is empty; if it comes from a command, see what that printed, and whether it ran in the right folder and workspace")
	case text[0] != '{':
		return errors.New("it does not start as a JSON object does, so it may be encrypted, be a configuration, or have other output before the state; " + howToGetOne)
	case errors.Is(json.NewDecoder(bytes.NewReader(text)).Decode(new(present)), io.ErrUnexpectedEOF):
		return fmt.Errorf("it is cut short, in line %d; get the state again", lineAt(int64(len(raw))))
	case syntax != nil:
		return fmt.Errorf("line %d is not valid JSON; get the state again, with nothing else in the file", lineAt(syntax.Offset))
	case mismatch != nil:
		return fmt.Errorf("line %d: %s is not what a state holds there; %s", lineAt(mismatch.Offset), mismatch.Field, howToGetOne)
	}
	return errors.New("it cannot be read as JSON; " + howToGetOne)
}

// versionOf describes a state's version without quoting anything but a number.
func versionOf(version string) string {
	var number uint16
	if json.Unmarshal([]byte(version), &number) != nil {
		return "no whole number for its version"
	}
	return fmt.Sprint("version ", number)
}
