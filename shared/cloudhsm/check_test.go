package cloudhsm

import (
	"strings"
	"testing"

	"github.com/muster/muster/shared/resource"
)

func TestBadSpecsAreRefusedBeforeAnyCall(t *testing.T) {
	const base = `"hsmType":"hsm2m.medium","mode":"FIPS","subnetIds":["subnet-0a1b2c3d"]`
	for spec, want := range map[string]string{
		base: "",
		`"hsmType":"hsm3.large","subnetIds":["subnet-0a1b2c3d"]`:       "",
		`"hsmType":"hsm2m.medium","subnetIds":["subnet-0a1b2c3d"]`:     "spec.mode: is required",
		base + `,"subnetIds":[]`:                                       "spec.subnetIds: must list",
		base + `,"subnetIds":["sg-0a1b2c3d"]`:                          "spec.subnetIds[0]: must be a subnet id",
		base + `,"subnetIds":["subnet-0a1b2c3d","subnet-0a1b2c3d"]`:    "spec.subnetIds[1]: is listed twice",
		base + `,"hsmCount":29`:                                        "spec.hsmCount",
		base + `,"hsmCount":-1`:                                        "spec.hsmCount",
		base + `,"backupRetentionDays":6`:                              "spec.backupRetentionDays",
		base + `,"backupRetentionDays":380`:                            "spec.backupRetentionDays",
		base + `,"sourceBackupIdentifier":"cluster-abcdefghijk"`:       "spec.sourceBackupIdentifier",
		base + `,"clusterId":"cluster-abcdefghijk"`:                    "set import",
		base + `,"tags":{"équipe":"paiements à Paris"}`:                "",
		base + `,"tags":{"team":"a,b"}`:                                "spec.tags.team: a value",
		base + `,"tags":{"muster.dev/mark":"x"}`:                       "reserved",
		base + `,"activation":{"instanceId":"i-0a1b2c3d'; reboot"}`:    "spec.activation.instanceId",
		base + `,"certificateAuthority":{"privateCaArn":"ca"}`:         "privateCaArn: must be the ARN",
		base + `,"certificateAuthority":{"signedCertificate":"x"}`:     "needs offline",
		base + `,"certificateAuthority":{"trustAnchor":"./ca.crt"}`:    "fromFile",
		base + `,"certificateAuthority":{"trustAnchor":"PRIVATE KEY"}`: "holds a private key",
	} {
		t.Run(strings.TrimPrefix(spec, base), func(t *testing.T) {
			wantError(t, kind{}.Describe().Check(resource.Document{Spec: []byte("{" + spec + "}")}), want)
		})
	}
}

func TestAnImportMayKeepARetentionFromBeforeTheLimit(t *testing.T) {
	wantError(t, kind{}.Describe().Check(resource.Document{Import: "cluster-abcdefghijk", Spec: []byte(`{"backupRetentionDays":1000}`)}), "")
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("error = %v, want %q", err, want)
	}
}
