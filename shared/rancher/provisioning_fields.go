package rancher

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/rancher/api"
)

var (
	poolDurations = []string{"drainBeforeDeleteTimeout", "nodeStartupTimeout", "unhealthyNodeTimeout"}
	// These are a number of machines or a percentage.
	poolAmounts = []string{"maxSurge", "maxUnavailable"}
)

// readProvisioning keys pools by name, so that each is compared and patched by itself.
func readProvisioning(_ context.Context, _ *view, object, want api.Object) error {
	rke := object.Object("spec", "rkeConfig")
	if rke == nil {
		return nil
	}
	pools := api.Object{}
	for _, pool := range rke.Objects("machinePools") {
		for _, field := range poolDurations {
			if duration, err := time.ParseDuration(pool.Text(field)); err == nil {
				pool[field] = duration.Seconds()
			}
		}
		for _, field := range poolAmounts {
			if amount := pool.At("rollingUpdate", field); amount != nil {
				pool.Set(fmt.Sprint(amount), "rollingUpdate", field)
			}
		}
		if pool["quantity"] == nil {
			pool["quantity"] = 1.0
		}
		pools[pool.Text("name")] = pool
	}
	rke["machinePools"] = pools
	for config := range maps.Values(rke.Object("registries", "configs")) {
		decodeBundle(api.AsObject(config))
	}
	hideAdmissionConfig(rke, want.Object("rkeConfig"))
	// Said outright, so that an imported document does not switch draining on.
	setDraining(rke, false)
	return nil
}

// completeProvisioning takes a drain block to mean draining, and a taint to mean NoSchedule. Rancher
// ignores the one and refuses the other if it does not say so.
func completeProvisioning(want api.Object) {
	setDraining(want.Object("rkeConfig"), true)
	for _, pool := range want.Object("rkeConfig", "machinePools") {
		for _, taint := range api.AsObject(pool).Objects("taints") {
			maps.Copy(taint, unset(api.Object{"effect": "NoSchedule"}, taint))
		}
	}
}

// setDraining fills in the drain blocks that lack enabled.
func setDraining(rke api.Object, enabled bool) {
	for _, name := range []string{"controlPlaneDrainOptions", "workerDrainOptions"} {
		if block := rke.Object("upgradeStrategy", name); block != nil && block["enabled"] == nil {
			block["enabled"] = enabled
		}
	}
}

// hideAdmissionConfig leaves out what Rancher's webhook adds for a pod security template, unless the document has it too.
func hideAdmissionConfig(rke, want api.Object) {
	mentions := func(value any) bool { return strings.Contains(string(encode.JSON(value)), "rancher-psact.yaml") }
	if files, ok := rke["machineSelectorFiles"].([]any); ok && !mentions(want["machineSelectorFiles"]) {
		rke["machineSelectorFiles"] = slices.DeleteFunc(files, mentions)
	}
	const flags = "kube-apiserver-arg"
	if arguments, ok := rke.At("machineGlobalConfig", flags).([]any); ok && !mentions(want["machineGlobalConfig"]) {
		rke.Set(slices.DeleteFunc(arguments, mentions), "machineGlobalConfig", flags)
	}
}

func writeProvisioning(_ context.Context, e *edit, body api.Object) error {
	if e.object == nil && body["spec"] == nil {
		body["spec"] = api.Object{}
	}
	rke := body.Object("spec", "rkeConfig")
	for config := range maps.Values(rke.Object("registries", "configs")) {
		encodeBundle(api.AsObject(config))
	}
	if patches := rke.Object("machinePools"); patches != nil {
		rke["machinePools"] = patchPools(e.object.Objects("spec", "rkeConfig", "machinePools"), patches)
	}
	return nil
}

// patchPools builds the whole list that a patch must hold. A pool or a quantity left out of it would destroy machines.
func patchPools(pools []api.Object, patches api.Object) []api.Object {
	for _, name := range slices.Sorted(maps.Keys(patches)) {
		i := slices.IndexFunc(pools, func(pool api.Object) bool { return pool.Text("name") == name })
		switch patch := encodePool(patches.Object(name)); {
		case i < 0 && patch != nil:
			pools = append(pools, mergePatch(nil, patch))
		case patch != nil:
			pools[i] = mergePatch(pools[i], patch)
		case i >= 0:
			pools = slices.Delete(pools, i, i+1)
		}
	}
	return pools
}

func encodePool(pool api.Object) api.Object {
	for _, field := range poolDurations {
		if pool[field] != nil {
			pool[field] = (time.Duration(pool.Number(field)) * time.Second).String()
		}
	}
	for _, field := range poolAmounts {
		if count, err := strconv.Atoi(pool.Text("rollingUpdate", field)); err == nil {
			pool.Set(count, "rollingUpdate", field)
		}
	}
	return pool
}

// A registry's caBundle is bytes, so base64 in JSON. Documents show it as PEM when that is what it holds.
func decodeBundle(holder api.Object) {
	if plain, err := base64.StdEncoding.DecodeString(holder.Text("caBundle")); err == nil && strings.Contains(string(plain), pemStart) {
		holder["caBundle"] = string(plain)
	}
}

func encodeBundle(holder api.Object) {
	if plain := holder.Text("caBundle"); strings.Contains(plain, pemStart) {
		holder["caBundle"] = base64.StdEncoding.EncodeToString([]byte(plain + "\n"))
	}
}
