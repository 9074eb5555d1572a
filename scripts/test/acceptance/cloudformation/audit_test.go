package cloudformation_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/shared/state"
)

func TestAStacksRequestIsLoggedUnderTheStackAndNotVerified(t *testing.T) {
	w := newWorld(t)
	w.inStack("platform").create(registration("a", "a.example.com", "1"))

	first := w.Audit("argocd.Cluster/a")[0]
	if first.What != state.WhatRequest || !strings.Contains(first.Caller, ":stack/platform/") || first.Verified || len(first.Changes) == 0 {
		t.Errorf("the first entry is %+v", first)
	}
}
