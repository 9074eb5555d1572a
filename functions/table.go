// Package functions describes Muster's Lambda functions. The CDK app, the
// sandbox and each binary's main are all driven by these tables.
package functions

import (
	"cmp"
	"fmt"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
)

// Package is the functions that share one binary.
type Package struct {
	// Main is the binary's package, relative to the module.
	Main      string
	Functions []Function
}

// Function is one Lambda, deployed as PREFIX-Name with a role of its own.
type Function struct {
	Name        string
	Description string
	Timeout     time.Duration
	// MemoryMB defaults to 128.
	MemoryMB int
	// HeapMB is the garbage collector's goal. The default leaves the binary itself the rest of MemoryMB.
	HeapMB int
	// Grants is all that the role may do, apart from logging and tracing.
	Grants  []Grant
	Rules   []Rule
	Handler func(*Runtime) lambda.Handler
}

// Memory is the function's memory in MB.
func (f Function) Memory() int { return cmp.Or(f.MemoryMB, 128) }

// Tuning is the environment that sets Go's garbage collector. By default it would
// run twice during start-up, and knows nothing of the function's limit. A small
// function loses more by touching new pages than by collecting.
func (f Function) Tuning() map[string]string {
	growth := "400"
	if f.MemoryMB == 0 {
		growth = "200"
	}
	return map[string]string{"GOGC": growth, "GOMEMLIMIT": fmt.Sprintf("%dMiB", cmp.Or(f.HeapMB, f.Memory()*5/8))}
}

// Rule has EventBridge invoke a function.
type Rule struct {
	// DefaultBus picks the account's default bus instead of Muster's.
	DefaultBus bool
	// Pattern is the event pattern, as JSON.
	Pattern string
}

// Grant is one IAM statement. Its resources and condition values may hold
// ${Prefix}, ${Partition}, ${Region}, ${Account} and ${SigningKey} (an ARN).
type Grant struct {
	Actions   []string
	Resources []string
	// Conditions maps an operator to keys, and those to values.
	Conditions map[string]map[string][]string
	// Wide says why a resource holds a wildcard.
	Wide string
	// Unexercised says why the sandbox's scenarios never use these actions.
	Unexercised string
}

// The names of the functions that belong to no system.
const (
	Intake         = "intake"
	Finish         = "finish"
	Janitor        = "janitor"
	DriftSweep     = "drift-sweep"
	CustomResource = "custom-resource"
)

// NoticeTopic names, without the prefix, the topic on which people are told what needs them.
const NoticeTopic = "notices"
