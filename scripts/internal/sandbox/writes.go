package sandbox

import (
	"slices"
	"strings"
)

var readingWords = []string{"Get", "BatchGet", "GET", "List", "Describe", "Query", "CanI", "AssumeRole", "Invoke"}

// Writes names each call of a function, since Faults last forgot, that is not
// known to be a read.
func (s *Sandbox) Writes() []string {
	var writes []string
	for _, call := range s.Faults.On("*", "*").Calls() {
		if !slices.ContainsFunc(readingWords, func(word string) bool { return strings.HasPrefix(call.Operation, word) }) {
			writes = append(writes, call.Function+": "+call.Service+" "+call.Operation)
		}
	}
	return writes
}
