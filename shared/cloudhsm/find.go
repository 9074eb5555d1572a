package cloudhsm

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/shared/cloudhsm/declared"
	"github.com/muster/muster/shared/connection"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
)

func (k kind) Find(ctx context.Context, conn connection.Connection, q provider.Query) ([]provider.External, error) {
	var selector Spec
	if err := q.DecodeSpec(&selector); err != nil {
		return nil, err
	}
	id := cmp.Or(q.ID, selector.ClusterID)
	switch {
	case !selector.Selects():
		return nil, failure.Finalf("%s", declared.SelectorAdvice)
	case id != "" && !declared.IsClusterID(id):
		return nil, failure.Finalf("%q is not a cluster id, such as cluster-abcdefghijk", id)
	}
	all, err := k.clusters(ctx, conn, id)
	if err != nil {
		return nil, err
	}
	var found []provider.External
	for _, id := range slices.Sorted(maps.Keys(all)) {
		c := all[id]
		if !matches(selector, c) {
			continue
		}
		anchor, err := k.stored(ctx, k.secretName(origin{k.account(conn), id}, AnchorSecret))
		if err != nil {
			return nil, err
		}
		known := signing{signed: signed{Anchor: anchor}}
		if identity, err := VerifyIdentity(c.Certificates, conn.Settings, k.Now()); err == nil {
			known.CSR, known.Identity = c.Certificates.ClusterCsr, identity
		}
		outputs := outputsOf(c, memory{Signing: known})
		found = append(found, provider.External{ID: id, Name: nameOf(c), Spec: encode.JSON(specOf(c)), Outputs: encode.JSON(outputs)})
	}
	return found, nil
}

func matches(s Spec, c *cluster) bool {
	for key, value := range s.Tags {
		if actual, ok := c.Tags[key]; !ok || actual != value {
			return false
		}
	}
	is := func(want, actual string) bool { return want == "" || strings.EqualFold(want, actual) }
	isNumber := func(want *int, actual int) bool { return want == nil || *want == actual }
	return len(fixedDifferences(s, c)) == 0 && is(s.ClusterID, c.ID) && is(s.ClusterState, c.State) && is(s.VpcID, c.VpcID) && is(s.HsmType, c.HsmType) &&
		isNumber(s.HsmCount, len(c.Hsms.serving())) && isNumber(s.BackupRetentionDays, c.RetentionDays) &&
		(c.State != stateDeleting || s.ClusterState != "")
}

func nameOf(c *cluster) string {
	return cmp.Or(resource.Address(c.Tags[provider.HolderKey]).Name(), c.Tags["Name"], c.ID)
}

// specOf gives hsmCount only where applying it would sign, move and replace nothing.
func specOf(c *cluster) Spec {
	spec := Spec{
		HsmType: c.HsmType, Mode: c.Mode, SubnetIDs: c.subnetIDs(), NetworkType: c.NetworkType,
		SourceBackupIdentifier: c.SourceBackup, Tags: maps.Clone(c.Tags),
	}
	maps.DeleteFunc(spec.Tags, func(key, _ string) bool { return declared.IsReserved(key) })
	if c.RetentionDays >= declared.MinRetentionDays && c.RetentionDays <= declared.MaxRetentionDays {
		spec.BackupRetentionDays = &c.RetentionDays
	}
	if c.State != stateActive && c.State != stateInitialized || len(c.Hsms.in(stateActive)) < len(c.Hsms) {
		return spec
	}
	if moves, _ := spread(c.Hsms, c.zones(), len(c.Hsms)); len(moves) == 0 {
		spec.HsmCount = new(len(c.Hsms))
	}
	return spec
}
