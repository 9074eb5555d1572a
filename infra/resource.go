package infra

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/muster/muster/functions"
	"github.com/muster/muster/shared/catalog"
	"github.com/muster/muster/shared/cloudformation"
	"github.com/muster/muster/shared/resource"
)

// Options are the fields that every document has, and the deployment that takes it.
type Options struct {
	Name        string             `json:"name"`
	Connection  string             `json:"connection,omitempty"`
	OnDelete    resource.OnDelete  `json:"onDelete,omitempty"`
	OnDrift     resource.OnDrift   `json:"onDrift,omitempty"`
	DependsOn   []resource.Address `json:"dependsOn,omitempty"`
	Import      string             `json:"import,omitempty"`
	AlreadySent bool               `json:"alreadySent,omitempty"`
	ReadOnly    bool               `json:"readOnly,omitempty"`
	Allow       []string           `json:"allow,omitempty"`
	MovedFrom   resource.Address   `json:"movedFrom,omitempty"`

	// ControlPlane is the deployment, if this app declares it. It is then made
	// before the resource and removed after it.
	ControlPlane *ControlPlane `json:"-"`
	// Prefix picks a deployment that is already in the stack's account and
	// region. The default is muster.
	Prefix string `json:"-"`
	// ServiceTimeout is how long the stack waits. The default, an hour, is the most.
	ServiceTimeout time.Duration `json:"-"`
}

// ResourceProps declare a document of any kind.
type ResourceProps struct {
	Options
	Kind string `json:"kind"`
	// Spec is a struct or a map that encodes to the spec's JSON. It may hold
	// string, number and list tokens.
	Spec any `json:"spec,omitempty"`
}

// Resource is a document in a stack. What is wrong with it fails the synthesis.
type Resource struct {
	// Construct is the Custom::Muster resource.
	Construct awscdk.CfnResource

	kind     resource.Kind
	problems *problems
}

// problems is a validation, which the CDK calls at synthesis.
type problems struct{ found []string }

func (p *problems) Validate() *[]*string { return jsii.Strings(p.found...) }

func (p *problems) addf(format string, args ...any) {
	p.found = append(p.found, fmt.Sprintf(format, args...))
}

// NewResource declares a document.
func NewResource(scope constructs.Construct, id string, props ResourceProps) *Resource {
	r := &Resource{problems: &problems{}}
	r.kind, _ = catalog.Kinds().Kind(props.Kind)
	prefix := cmp.Or(props.Prefix, DefaultPrefix)
	if plane := props.ControlPlane; plane != nil {
		if prefix = plane.props.Prefix; props.Prefix != "" {
			r.problems.addf("give ControlPlane or Prefix, not both")
		}
	}
	properties := r.check(props, prefix)
	properties["ServiceToken"] = placeholders(prefix, "").Replace(functions.FunctionARN(functions.CustomResource))
	if timeout := props.ServiceTimeout; timeout != 0 {
		if timeout < time.Second || timeout > cloudformation.LongestTimeout {
			r.problems.addf("ServiceTimeout: %s is not from 1s to 1h", timeout)
		}
		properties["ServiceTimeout"] = strconv.Itoa(int(timeout.Seconds()))
	}
	r.Construct = awscdk.NewCfnResource(scope, &id, &awscdk.CfnResourceProps{Type: new(cloudformation.ResourceType), Properties: &properties})
	r.Construct.Node().AddValidation(r.problems)
	if props.ControlPlane != nil {
		r.Construct.Node().AddDependency(props.ControlPlane.door())
	}
	return r
}

// check reads the document as the door will, and gives its properties.
func (r *Resource) check(props ResourceProps, prefix string) map[string]any {
	properties := map[string]any{}
	raw, err := json.Marshal(props)
	if err == nil {
		err = json.Unmarshal(raw, &properties)
	}
	if err == nil {
		_, err = resource.Reader{Kinds: catalog.Kinds(), Prefix: prefix}.ReadJSON(raw)
	}
	if properties["spec"] != nil {
		properties["spec"] = resource.KeepTypes(r.kind.Spec, properties["spec"])
	}
	unknown := unknownIn(r.kind, properties, isToken(prefix))
	for _, problem := range resource.ProblemsOf(err) {
		if !unknown.covers(problem.Field) {
			r.problems.addf("%v", problem)
		}
	}
	return properties
}

// Address is a token for kind/name. In another resource's DependsOn it also
// orders the two in the stack.
func (r *Resource) Address() resource.Address { return resource.Address(*r.Construct.Ref()) }

// ID is a token for the remote object's id.
func (r *Resource) ID() *string { return r.Output("id") }

// Output is a token for an output, nested ones by dotted name. Its value is
// empty until known, and a secret's is its ARN.
func (r *Resource) Output(name string) *string {
	if known := cloudformation.Attributes(r.kind); r.kind.Name != "" && !slices.Contains(known, name) {
		r.problems.addf("%s has no output %q%s", r.kind.Name, name, resource.Suggest(name, known))
	}
	return r.Construct.GetAtt(&name, awscdk.ResolutionTypeHint_STRING).ToString()
}

// Reference stands for an output in another Resource's spec. Unlike a token, it
// follows the output between deploys, has no size limit, and fits a secret field.
func (r *Resource) Reference(output string) resource.Reference {
	return resource.Reference{FromResource: r.Address(), Output: output}
}
