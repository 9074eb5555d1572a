package cloudhsm

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/shared/cloudhsm/declared"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/provider"
)

// fixedDifferences compares what a cluster keeps for life.
func fixedDifferences(spec Spec, c *cluster) (found []events.Difference) {
	if want := slices.Sorted(slices.Values(spec.SubnetIDs)); len(want) > 0 && !slices.EqualFunc(want, c.subnetIDs(), strings.EqualFold) {
		found = append(found, diff.Of("subnetIds", want, c.subnetIDs()))
	}
	if spec.Mode != "" && spec.Mode != c.Mode {
		found = append(found, diff.Of("mode", spec.Mode, c.Mode))
	}
	if spec.NetworkType != "" && spec.NetworkType != c.NetworkType {
		found = append(found, diff.Of("networkType", spec.NetworkType, c.NetworkType))
	}
	if spec.SourceBackupIdentifier != "" && path.Base(spec.SourceBackupIdentifier) != path.Base(c.SourceBackup) {
		found = append(found, diff.Of("sourceBackupIdentifier", spec.SourceBackupIdentifier, c.SourceBackup))
	}
	return found
}

func (at situation) refuseFixed() *provider.Decision {
	fixed := append(fixedDifferences(at.Spec, at.Cluster), at.sourceDifferences()...)
	if len(fixed) == 0 {
		return nil
	}
	var actual []string
	for _, d := range fixed {
		actual = append(actual, fmt.Sprintf("%s: %s", d.Path, d.Actual))
	}
	d := provider.Refuse("cluster %s has %s, which cannot change, and replacing a cluster would lose its keys. Put that back in the document, or restore a backup under a new name",
		at.Cluster.ID, strings.Join(actual, " and "))
	d.Diff = fixed
	return &d
}

// differences compares what can change. The stages add what only they can tell.
func (at situation) differences() []events.Difference {
	spec, c := at.Spec, at.Cluster
	var found []events.Difference
	if at.Unconfirmed != StepCreate {
		found = diff.Report(at.tagChanges())
	}
	if days := spec.BackupRetentionDays; days != nil && *days != c.RetentionDays {
		found = append(found, diff.Of("backupRetentionDays", *days, c.RetentionDays))
	}
	if want, have := spec.HsmCount, len(c.Hsms.serving()); want != nil && *want != have && c.State != stateMigrating && c.State != stateRollingBack {
		found = append(found, diff.Of("hsmCount", *want, have))
	}
	if at.wantsOtherType() && !at.wantsFormerType() {
		found = append(found, diff.Of("hsmType", spec.HsmType, c.HsmType))
	}
	if at.lacksAnchor() {
		found = append(found, diff.Of("trustAnchor", "stored", "deleted"))
	}
	for _, lost := range append(at.losses(), at.gaps()...) {
		found = append(found, lost.Difference)
	}
	return found
}

// withWarnings adds what a person should know about a cluster that is otherwise fine.
func (at situation) withWarnings(d provider.Decision) provider.Decision {
	c, m := at.Cluster, at.Memory
	warn := func(reason, format string, args ...any) { d = d.Warn(reason, fmt.Sprintf(format, args...)) }
	for _, part := range []struct{ reason, name, pem string }{{"Certificate", "cluster certificate", certificateOf(c, m)}, {"TrustAnchor", "trust anchor", m.Signing.Anchor}} {
		if cert := firstCertificate(part.pem); cert != nil {
			if stage, phrase := at.Expiry(cert.NotAfter); stage != "" {
				warn(part.reason+stage, "The %s of %s %s. No API replaces it: ask AWS Support, or move the keys to a new cluster.", part.name, c.ID, phrase)
			}
		}
	}
	if at.wantsOtherType() && at.wantsFormerType() {
		warn("TypeMigrated:"+c.HsmType, "Cluster %s has been migrated to %s, and Muster never rolls that back: set hsmType to %[2]s.", c.ID, c.HsmType)
	}
	if broken := c.Hsms.in(stateDegraded); len(broken) > 0 && at.Spec.HsmCount == nil {
		warn("HsmDegraded:"+broken[0].ID, "HSM %s is %s: set hsmCount to have it replaced.", broken[0].ID, withReason(stateDegraded, broken[0].Message))
	}
	for _, zone := range slices.Sorted(maps.Keys(m.Scaling.ClosedZones)) {
		warn("ZoneUnavailable:"+zone, "%s, so the HSMs are in the other zones. To have it tried again, apply the document without hsmCount and then with it. "+
			"Subnets are fixed for life: to use another zone, restore a backup into a new cluster.",
			withReason("Zone "+zone+" gave no HSM", m.Scaling.ClosedZones[zone]))
	}
	for _, lost := range append(at.losses(), at.gaps()...) {
		d = d.Warn(lost.Reason, lost.Message)
	}
	if ready := at.Backups.newest(stateReady); ready != nil && at.isParked() && at.Backups.newest(stateCreating) == nil && at.lacksLastBackup() {
		warn("LastBackupMissing:"+ready.ID, "Cluster %s is parked. %s.", c.ID, at.whereKeysAre())
	}
	if a := m.Activation; a.Password != "" && !a.Verified && m.WasActive {
		warn("PasswordUnverified", "Muster's command did not report that it activated the cluster, so the secret in adminPassword may not be admin's password: try it once.")
	}
	return m.Admin.withWarning(d)
}

// certificateOf covers the time before activation, when AWS may not show the
// certificate that it was given.
func certificateOf(c *cluster, m memory) string {
	if !c.isInitialized() {
		return ""
	}
	return cmp.Or(c.Certificates.ClusterCertificate, m.Signing.Certificate)
}

func (at situation) outputs() Outputs {
	out := outputsOf(at.Cluster, at.Memory)
	if b := at.Backups.newest(stateReady); b != nil {
		out.LatestBackup = &declared.LatestBackup{ID: b.ID, CreatedAt: b.Taken.UTC().Format(time.RFC3339)}
	}
	if signer := at.Memory.Signing.Signer; at.Cluster.isInitialized() {
		out.Signer = cmp.Or(map[string]string{signerKMS: at.signingKey, signerOffline: "offline"}[signer], signer)
	}
	return out
}

func outputsOf(c *cluster, m memory) Outputs {
	out := Outputs{
		ID: c.ID, ClusterID: c.ID, ClusterState: c.State, SecurityGroupID: c.SecurityGroup, VpcID: c.VpcID,
		TagsAll: maps.Clone(c.Tags), ClusterCertificates: c.Certificates, Hsms: c.Hsms,
		Identity: cmp.Or(m.Signing.Identity, Unchecked), AdminPassword: m.Activation.Password,
	}
	maps.DeleteFunc(out.TagsAll, func(key, _ string) bool { return strings.HasPrefix(key, declared.MarkPrefix) })
	// Only a CSR that passed the identity check is handed out for signing.
	out.ClusterCertificates.ClusterCsr = m.Signing.CSR
	out.ClusterCertificates.ClusterCertificate = certificateOf(c, m)
	if c.isInitialized() {
		out.TrustAnchor = m.Signing.Anchor
	}
	if cert := firstCertificate(out.ClusterCertificates.ClusterCertificate); cert != nil {
		out.CertificateExpiresAt = cert.NotAfter.Format(time.RFC3339)
	}
	return out
}
