//go:build race

package lambda

// ownOverhead is how many times its memory this program takes: the race detector's is up to ten.
const ownOverhead = 10
