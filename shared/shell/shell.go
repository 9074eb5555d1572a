// Package shell writes the commands that messages suggest.
package shell

import "al.essio.dev/pkg/shellescape"

// Command joins words so that a POSIX shell reads each as one argument, whatever it holds.
func Command(words ...string) string { return shellescape.QuoteCommand(words) }

// Quote is Command for one word.
func Quote[Word ~string](word Word) string { return shellescape.Quote(string(word)) }
