//go:build !race

package lambda

const ownOverhead = 1
