package declared

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/muster/muster/shared/resource"
)

const (
	maxSubnets = 10
	maxHsms    = 28
	// maxTags leaves room for the two marks among AWS's 50.
	maxTags                            = 48
	MinRetentionDays, MaxRetentionDays = 7, 379
	// MarkPrefix starts the keys of Muster's own tags.
	MarkPrefix = "muster.dev/"
)

var (
	clusterIDPattern  = pattern(`^cluster-[2-7a-zA-Z]{11,16}$`)
	subnetIDPattern   = pattern(`^subnet-[0-9a-fA-F]{8,17}$`)
	backupPattern     = pattern(`^(arn:aws[a-z-]*:cloudhsm:[a-z0-9-]+:\d{12}:backup/)?backup-[2-7a-zA-Z]{11,16}$`)
	instanceIDPattern = pattern(`^m?i-[0-9a-f]{8,17}$`)
	privateCAPattern  = pattern(`^arn:aws[a-z-]*:acm-pca:[a-z0-9-]+:\d{12}:certificate-authority/[\w-]+$`)
)

// pattern compiles on first use, as every function links this package.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// IsClusterID reports whether text has the form of a cluster's id.
func IsClusterID(text string) bool { return clusterIDPattern().MatchString(text) }

type checker struct{ problems resource.Problems }

func (c *checker) refuseIf(wrong bool, field, format string, args ...any) {
	if wrong {
		c.problems = append(c.problems, resource.Problem{Field: field, Cause: fmt.Sprintf(format, args...)})
	}
}

func check(doc resource.Document) error {
	var spec Spec
	if err := json.Unmarshal(doc.Spec, &spec); err != nil {
		return fmt.Errorf("read the spec: %w", err)
	}
	var c checker
	c.authority(spec.Authority())
	if doc.ReadOnly {
		c.refuseIf(!spec.Selects(), "spec", "%s", SelectorAdvice)
		return c.problems.Err()
	}
	const selector = "only selects a cluster in a readOnly document; to manage an existing one, set import to its id"
	c.refuseIf(spec.ClusterID != "", "spec.clusterId", selector)
	c.refuseIf(spec.ClusterState != "", "spec.clusterState", selector)
	c.refuseIf(spec.VpcID != "", "spec.vpcId", selector)

	isNew := doc.Import == ""
	c.refuseIf(!isNew && !IsClusterID(doc.Import), "import", "must be a cluster id, such as cluster-abcdefghijk")
	c.refuseIf(isNew && spec.HsmType == "", "spec.hsmType", "must name a type, such as hsm2m.medium")
	c.refuseIf(isNew && spec.Mode == "" && strings.HasPrefix(spec.HsmType, "hsm2m."), "spec.mode",
		"is required for %s, and cannot be changed later: FIPS or NON_FIPS", spec.HsmType)
	c.refuseIf(isNew && len(spec.SubnetIDs) == 0 || len(spec.SubnetIDs) > maxSubnets, "spec.subnetIds", "must list 1 to %d subnets, one a zone", maxSubnets)
	for i, id := range spec.SubnetIDs {
		field := fmt.Sprintf("spec.subnetIds[%d]", i)
		c.refuseIf(!subnetIDPattern().MatchString(id), field, "must be a subnet id, such as subnet-0a1b2c3d")
		c.refuseIf(i < maxSubnets && slices.Index(spec.SubnetIDs, id) < i, field, "is listed twice")
	}
	c.refuseIf(spec.SourceBackupIdentifier != "" && !backupPattern().MatchString(spec.SourceBackupIdentifier),
		"spec.sourceBackupIdentifier", "must be a backup's id, such as backup-abcdefghijk, or its ARN")
	if days := spec.BackupRetentionDays; days != nil {
		// Clusters from before the limit can have more.
		c.refuseIf(*days < MinRetentionDays || isNew && *days > MaxRetentionDays, "spec.backupRetentionDays", "must be from %d to %d", MinRetentionDays, MaxRetentionDays)
	}
	if n := spec.HsmCount; n != nil {
		c.refuseIf(*n < 0 || *n > maxHsms, "spec.hsmCount", "must be from 0 to %d", maxHsms)
	}
	if spec.Activation != nil {
		c.refuseIf(!instanceIDPattern().MatchString(spec.Activation.InstanceID), "spec.activation.instanceId", "must be an instance id, such as i-0a1b2c3d4e5f60718")
	}
	c.rotation(spec.RotateAfterDays)
	c.refuseIf(spec.RotateAfterDays != nil && spec.Activation == nil, "spec.rotateAfterDays", "needs activation.instanceId, the instance that changes the password")
	c.backups(spec)
	c.tags(spec.Tags)
	return c.problems.Err()
}

func (c *checker) backups(spec Spec) {
	if from := spec.RestoreFrom; from != nil {
		name, isAddress := strings.CutPrefix(ClusterAddress(from.Cluster), KindName+"/")
		c.refuseIf(!IsClusterID(from.Cluster) && (!isAddress || resource.CheckName(name) != nil), "spec.restoreFrom.cluster",
			"must be a cluster's id, or its address, such as cloudhsm.Cluster/payments")
		c.refuseIf(spec.SourceBackupIdentifier != "", "spec.restoreFrom", "picks a backup, so it cannot stand beside sourceBackupIdentifier")
	}
	if b := spec.Backups; b != nil {
		const mostRegions, longestAge = 10, MaxRetentionDays * 24
		c.refuseIf(len(b.CopyTo) == 0 || len(b.CopyTo) > mostRegions, "spec.backups.copyTo", "must list 1 to %d connections", mostRegions)
		for i, name := range b.CopyTo[:min(len(b.CopyTo), mostRegions)] {
			err := resource.CheckName(name)
			c.refuseIf(err != nil, fmt.Sprintf("spec.backups.copyTo[%d]", i), "%v", err)
		}
		c.refuseIf(b.MaxAge() < 1 || b.MaxAge() > longestAge, "spec.backups.maxAgeHours", "must be from 1 to %d", longestAge)
	}
}

func (c *checker) tags(tags map[string]string) {
	const alphabet = "letters, digits, spaces and _.:/=+-@"
	c.refuseIf(len(tags) > maxTags, "spec.tags", "has %d tags; the limit is %d, as Muster needs two of AWS's 50", len(tags), maxTags)
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		field := "spec.tags." + key
		c.refuseIf(IsReserved(key), field, "keys that start with aws: or %s are reserved", MarkPrefix)
		c.refuseIf(key == "" || !fitsTag(key, 128), field, "a key takes 1 to 128 of %s", alphabet)
		c.refuseIf(!fitsTag(tags[key], 256), field, "a value takes up to 256 of %s", alphabet)
	}
}

func fitsTag(text string, longest int) bool {
	foreign := func(r rune) bool {
		return !unicode.In(r, unicode.L, unicode.Z, unicode.N) && !strings.ContainsRune("_.:/=+-@", r)
	}
	return utf8.RuneCountInString(text) <= longest && !strings.ContainsFunc(text, foreign)
}

// IsReserved reports whether a tag is AWS's or Muster's.
func IsReserved(tagKey string) bool {
	return strings.HasPrefix(strings.ToLower(tagKey), "aws:") || strings.HasPrefix(tagKey, MarkPrefix)
}

func (c *checker) authority(ca CertificateAuthority) {
	const block = "spec.certificateAuthority"
	c.refuseIf(ca.Offline && ca.PrivateCaARN != "", block, "takes offline or privateCaArn, not both")
	c.refuseIf(ca.PrivateCaARN != "" && !privateCAPattern().MatchString(ca.PrivateCaARN), block+".privateCaArn", "must be the ARN of an AWS Private CA")
	c.refuseIf(ca.SignedCertificate != "" && !ca.Offline, block+".signedCertificate", "needs offline: true beside it")
	c.refuseIf(ca.SignedCertificate != "" && ca.TrustAnchor == "", block+".trustAnchor", "is required with signedCertificate: give the certificate of the CA that signed it")
	c.certificates(block+".signedCertificate", ca.SignedCertificate)
	c.certificates(block+".trustAnchor", ca.TrustAnchor)
}

func (c *checker) certificates(field, text string) {
	switch {
	case strings.Contains(text, "PRIVATE KEY"):
		c.refuseIf(true, field, "holds a private key, which must never leave the CA; give only the certificate")
	case text != "":
		_, err := ParseCertificates(text)
		c.refuseIf(err != nil, field, "%v", err)
	}
}
