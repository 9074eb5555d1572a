// Package recording is the format in which the end-to-end suite records a real Argo CD's
// answers about its five kinds of object, and in which the stand-in's tests replay them.
package recording

import (
	"bytes"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// The placeholders for what differs from run to run.
const (
	Folder     = "https://git.example.com/all/"
	Repository = Folder + "recorded"
	Cluster    = "https://target.example.com"
	// Version is the resourceVersion of the last object that was answered with.
	Version = "LAST-VERSION"
)

// Step is one call, with its answer as Steady leaves it.
type Step struct {
	Note   string          `json:"note"`
	As     string          `json:"as"`
	Method string          `json:"method"`
	Path   string          `json:"path"`
	Body   json.RawMessage `json:"body,omitempty"`
	Status int             `json:"status"`
	Answer json.RawMessage `json:"answer"`
}

// Encode gives a line to each step.
func Encode(steps []Step) []byte {
	lines := make([][]byte, len(steps))
	for i, step := range steps {
		lines[i], _ = json.Marshal(step) // its raw parts were decoded before
	}
	return slices.Concat([]byte("[\n"), bytes.Join(lines, []byte(",\n")), []byte("\n]\n"))
}

// VersionIn gives the resourceVersion of an answer that is one object.
func VersionIn(answer []byte) string {
	var object struct {
		Metadata struct{ Name, ResourceVersion string }
	}
	if json.Unmarshal(answer, &object) != nil || object.Metadata.Name == "" {
		return ""
	}
	return object.Metadata.ResourceVersion
}

type object = map[string]any

var times = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]+Z`)

// Steady drops ids, versions and times, and the parts of a status that Muster does not read.
// The answer to a write loses its whole status, which the controller may or may not have reached.
func Steady(method string, answer []byte) json.RawMessage {
	var body object
	if json.Unmarshal(times.ReplaceAll(answer, []byte("TIME")), &body) != nil {
		return answer
	}
	if body["controllerNamespace"] != nil {
		keep(body, "controllerNamespace")
	}
	delete(body, "error") // it repeats the message
	if message, ok := body["message"].(string); ok {
		body["message"], _, _ = strings.Cut(message, "; difference in keys") // which are names in Argo CD's source
	}
	items, _ := body["items"].([]any)
	for _, item := range append(items, body) {
		o, _ := item.(object)
		delete(o, "connectionState")
		keep(o["metadata"], "name", "namespace", "labels", "annotations", "finalizers", "ownerReferences")
		owners, _ := at(o, "metadata")["ownerReferences"].([]any)
		for _, owner := range owners {
			keep(owner, "kind", "name")
		}
		if method != http.MethodGet || at(o, "spec")["destination"] == nil {
			delete(o, "status")
			continue
		}
		status := at(o, "status")
		keep(status, "sync", "health", "operationState", "conditions", "controllerNamespace")
		keep(status["sync"], "status", "comparedTo")
		keep(status["health"], "status")
		keep(status["operationState"], "phase")
	}
	text, _ := json.Marshal(body) // it was decoded from JSON
	return text
}

func at(o object, key string) object {
	inner, _ := o[key].(object)
	return inner
}

func keep(value any, keys ...string) {
	o, _ := value.(object)
	for key := range o {
		if !slices.Contains(keys, key) {
			delete(o, key)
		}
	}
}
