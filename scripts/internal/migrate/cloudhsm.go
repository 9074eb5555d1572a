package migrate

import (
	"fmt"
	"maps"

	"github.com/muster/muster/shared/cloudhsm/declared"
)

func (m *migration) fromHSMCluster(d *draft, _ *object, outputs tree) error {
	// The provider's default tags are the cluster's too.
	tags := tree{}
	maps.Copy(tags, blockOf(outputs["tags"]))
	maps.Copy(tags, blockOf(get(outputs, "tagsAll")))
	maps.DeleteFunc(tags, func(key string, _ any) bool { return declared.IsReserved(key) })

	d.id, d.region = textAt(outputs, "id"), textAt(outputs, "region")
	d.attributes = without(d.attributes, "clusterId", "clusterState", "vpcId", "region")
	d.attributes["tags"] = tags
	return m.setKind(d, declared.KindName)
}

func (m *migration) fromHSM(d *draft, _ *object, outputs tree) error {
	d.partOf = textAt(outputs, "clusterId")
	return nil
}

// absorbHSMs lets HSMs go with their cluster. It gives the cluster no hsmCount, with which an apply
// could sign it, move HSMs to other zones, or delete those that the state does not know of.
func absorbHSMs(drafts []*draft) {
	clusters, counts := map[string]*draft{}, map[*draft]int{}
	for _, d := range drafts {
		if d.kind.Name == declared.KindName && d.err == nil {
			clusters[d.id] = d
		}
	}
	for _, d := range drafts {
		switch cluster := clusters[d.partOf]; {
		case d.partOf == "" || d.err != nil:
		case cluster == nil:
			d.err = leftOut("Muster keeps an HSM only with its cluster, which does not move with this state")
		default:
			d.absorbed = "it is part of " + string(cluster.address())
			counts[cluster]++
		}
	}
	for cluster, n := range counts {
		cluster.note(fmt.Sprintf("its HSMs stay as they are; to have Muster keep that many, add hsmCount: %d and read the plan", n))
	}
}

// splitRegions gives a connection of its own to each region that one configuration of the AWS provider reaches.
func splitRegions(drafts []*draft) {
	first, several := map[string]string{}, map[string]bool{}
	for _, d := range drafts {
		if seen := first[d.configuration]; seen == "" {
			first[d.configuration] = d.region
		} else if d.region != "" && d.region != seen {
			several[d.configuration] = true
		}
	}
	for _, d := range drafts {
		if several[d.configuration] && d.region != "" {
			d.configuration, d.connection = d.configuration+"@"+d.region, d.connection+"-"+d.region
		}
	}
}
