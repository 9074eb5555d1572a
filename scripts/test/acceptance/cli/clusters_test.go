package cli_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sim/argocd"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// enrolled is the name that an enrollment gives a cluster of Muster's own account.
func enrolled(name string) string { return name + "-" + sandbox.Account + "-" + sandbox.Region }

func pairs(keysAndValues ...string) map[string]string {
	all := map[string]string{}
	for pair := range slices.Chunk(keysAndValues, 2) {
		all[pair[0]] = pair[1]
	}
	return all
}

// createCluster makes an EKS cluster as its owner would, and waits for all that follows.
func (sh shell) createCluster(name string, tags ...string) (arn string) {
	sh.t.Helper()
	arn = sh.CreateCluster(sandbox.Account, sandbox.Region, name, pairs(tags...))
	sh.Settle()
	return arn
}

func (sh shell) tagCluster(arn string, tags ...string) {
	sh.t.Helper()
	if _, err := sh.EKSIn(sandbox.Account, sandbox.Region).TagResource(sh.t.Context(), &eks.TagResourceInput{ResourceArn: &arn, Tags: pairs(tags...)}); err != nil {
		sh.t.Fatal(err)
	}
	sh.Settle()
}

func (sh shell) deleteCluster(name string) {
	sh.t.Helper()
	if _, err := sh.EKSIn(sandbox.Account, sandbox.Region).DeleteCluster(sh.t.Context(), &eks.DeleteClusterInput{Name: &name}); err != nil {
		sh.t.Fatal(err)
	}
	sh.Settle()
}

// inArgoCD gives the registration of an EKS cluster.
func (sh shell) inArgoCD(arn string) argocd.Cluster {
	sh.t.Helper()
	c, _ := sh.EKS.Cluster(arn)
	entry, found := sh.ArgoCD.Cluster(c.Endpoint)
	if !found {
		sh.t.Fatalf("%s is not in Argo CD:\n%s", arn, sh.run(0, "list").stdout)
	}
	return entry
}

// rancherClusters has Muster manage a cluster in Rancher for each name, with the name's first word as its env.
func (sh shell) rancherClusters(names ...string) (ids map[string]string) {
	sh.t.Helper()
	ids = map[string]string{}
	var docs string
	for _, name := range names {
		env, _, _ := strings.Cut(name, "-")
		ids[name] = sh.Rancher.AddCluster(name)
		docs += doc("Cluster/"+name, "labels: {env: "+env+"}", "import: "+ids[name])
	}
	sh.with(docs, 0, "apply", "--set", "platform")
	sh.Settle()
	return ids
}

// inRancher lists the objects of a type and name as CLUSTER, or as CLUSTER=VALUE with a field's value.
func (sh shell) inRancher(apiType, name, field string) (all []string) {
	sh.Settle()
	sh.Rancher.Settle()
	for _, o := range sh.Rancher.Objects(apiType) {
		clusterID, _, _ := strings.Cut(fmt.Sprint(o["projectId"]), ":")
		if apiType == "project" {
			clusterID = fmt.Sprint(o["clusterId"])
		}
		if entry := fmt.Sprint(sh.Rancher.Object("cluster", clusterID)["name"]); o["name"] != name {
			continue
		} else if field == "" {
			all = append(all, entry)
		} else {
			all = append(all, fmt.Sprint(entry, "=", o[field]))
		}
	}
	return slices.Sorted(slices.Values(all))
}

func (sh shell) equal(what string, got []string, want ...string) {
	sh.t.Helper()
	if !slices.Equal(got, want) {
		sh.t.Fatalf("%s: got %v, want %v\n%s", what, got, want, sh.run(0, "list").stdout)
	}
}

// live lists the addresses that start with a prefix.
func (sh shell) live(prefix string) (addresses []string) {
	sh.t.Helper()
	sh.Settle()
	for r, err := range sh.Store.Records(sh.t.Context(), prefix) {
		if err != nil {
			sh.t.Fatal(err)
		}
		addresses = append(addresses, string(r.Address()))
	}
	return slices.Sorted(slices.Values(addresses))
}

func (sh shell) wantState(address resource.Address, status state.Status, words ...string) {
	sh.t.Helper()
	sh.Settle()
	r := sh.Record(address)
	if r == nil {
		sh.t.Fatalf("%s has no record", address)
	}
	if r.Status() != status || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(r.Message(), word) }) {
		sh.t.Fatalf("%s is %s (%s), want %s with %q", address, r.Status(), r.Message(), status, words)
	}
}

func (sh shell) sweep() {
	sh.Sweep()
	sh.Settle()
}

func (sh shell) wantQuietSweep() {
	sh.t.Helper()
	sh.sweep()
	sh.Faults.Forget()
	if sh.sweep(); len(sh.Writes()) > 0 {
		sh.t.Errorf("a sweep with nothing new wrote: %v", sh.Writes())
	}
}
