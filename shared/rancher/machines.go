package rancher

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/muster/muster/shared/rancher/api"
	"github.com/muster/muster/shared/rancher/property"
	"github.com/muster/muster/shared/resource"
)

const (
	machineGroup = "rke-machine-config.cattle.io."
	// anyMachineType stands for the type of a machine config until a driver's block picks it.
	anyMachineType = machineGroup + "DRIVERconfig"
)

// machineTypes maps each block of a machine config to the type of its node driver.
var machineTypes = map[string]string{
	"amazonec2Config": machineType("amazonec2"), "azureConfig": machineType("azure"), "digitaloceanConfig": machineType("digitalocean"),
	"googleConfig": machineType("google"), "harvesterConfig": machineType("harvester"), "linodeConfig": machineType("linode"),
	"nutanixConfig": machineType("nutanix"), "openstackConfig": machineType("openstack"), "vsphereConfig": machineType("vmwarevsphere"),
}

func machineType(driver string) string { return machineGroup + driver + "config" }

// driverOf gives "" for a type that is not a machine config.
func driverOf(apiType string) string {
	if driver, ok := strings.CutPrefix(apiType, machineGroup); ok {
		return strings.TrimSuffix(driver, "config")
	}
	return ""
}

func machineName(prefix, suffix string) string { return "nc-" + prefix + "-" + suffix }

// The API has a type for each driver, with the driver's fields at the top.
func machineConfigs() behaviour {
	return behaviour{
		machines: machinesOfConfig, contents: poolUsing,
		check: func(_ resource.Document, want api.Object) error {
			if prefix := want.Text("generateName"); validation.IsDNS1123Subdomain(machineName(prefix, "xxxxx")) != nil {
				return resource.Problem{Field: "spec.generateName", Cause: fmt.Sprintf(
					"%q makes no name in Kubernetes: use lower-case letters, digits and dashes, with dots only between letters or digits", prefix)}
			}
			return nil
		},
		driver: func(table property.Table, want api.Object) string {
			return driverOf(machineTypes[chosen(table, want)[0].Name])
		},
		derive: func(_ context.Context, _ *view, config, _ api.Object) error {
			for block, apiType := range machineTypes {
				if isType(config, apiType) {
					config[block] = maps.Clone(config)
				}
			}
			return nil
		},
		write: func(_ context.Context, _ *edit, body api.Object) error {
			for block := range machineTypes {
				maps.Copy(body, body.Object(block))
				delete(body, block)
			}
			return nil
		},
	}
}

// machinesOfConfig finds a change that would have Rancher rebuild every machine of a pool.
func machinesOfConfig(ctx context.Context, v *view, seen observation) ([]machineChange, error) {
	for block := range machineTypes {
		if !seen.differs(block) && (!slices.Contains(seen.rotated, block) || slices.Contains(seen.uncompared, block)) {
			continue
		}
		if use, err := poolUsing(ctx, v, nil, seen); use != "" || err != nil {
			return []machineChange{{group: block, usedBy: use, destroys: fmt.Sprintf("%s, and a change to spec.%s makes Rancher replace that pool's machines", use, block)}}, err
		}
	}
	return nil, nil
}

// sizeOf reads a number of machines, which has a default.
func sizeOf(group api.Object, field string, usual float64) float64 {
	if size, given := group[field].(float64); given {
		return size
	}
	return usual
}

func nodePoolMachines(_ context.Context, _ *view, seen observation) ([]machineChange, error) {
	return growth("the pool", seen.have.Number("quantity"), sizeOf(seen.want, "quantity", sizeOf(seen.have, "quantity", 1))), nil
}

func poolUsing(ctx context.Context, v *view, _ *subject, seen observation) (string, error) {
	clusters, err := v.all(ctx, place{V1: true, Type: provisioningType, Namespace: seen.at.Namespace})
	for _, cluster := range clusters {
		for _, pool := range cluster.Objects("spec", "rkeConfig", "machinePools") {
			if ref := pool.Object("machineConfigRef"); ref.Text("name") == seen.at.ID && ref.Text("kind") == seen.object.Text("kind") {
				return fmt.Sprintf("the pool %s of cluster %s uses it", pool.Text("name"), cluster.ID()), nil
			}
		}
	}
	return "", err
}

// missingMachineConfig names a pool whose config is not there. Rancher would take the cluster and never build it.
// The pools of a cluster that is built are checked only if they get another config.
func missingMachineConfig(ctx context.Context, v *view, seen observation) (string, error) {
	pools := seen.want.Object("rkeConfig", "machinePools")
	for _, name := range slices.Sorted(maps.Keys(pools)) {
		ref, had := pools.Object(name, "machineConfig"), seen.have.Object("rkeConfig", "machinePools", name, "machineConfig")
		isAnother := ref.Text("kind") != had.Text("kind") || ref.Text("name") != had.Text("name")
		if ref["apiVersion"] != nil && !strings.HasPrefix(ref.Text("apiVersion"), strings.TrimSuffix(machineGroup, ".")) ||
			!isAnother && seen.object.Is("status", "ready") {
			continue
		}
		at := place{V1: true, Type: machineGroup + strings.ToLower(ref.Text("kind")), Namespace: seen.want.Text("fleetNamespace"), ID: ref.Text("name")}
		switch config, err := v.read(ctx, at.path()); {
		case config != nil, api.Status(err) == http.StatusForbidden:
		case err != nil && !api.LacksSchema(err):
			return "", err
		default:
			return fmt.Sprintf("the pool %s names the machine config %s %s, which does not exist; take machineConfig.kind and .name from the outputs of a rancher.MachineConfigV2",
				name, ref.Text("kind"), at.objectID()), nil
		}
	}
	return "", nil
}
