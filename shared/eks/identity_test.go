package eks

import (
	"encoding/base64"
	"encoding/json"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"github.com/muster/muster/shared/fleet"
	rancher "github.com/muster/muster/shared/rancher/api"
)

const (
	someAccount = "111111111111"
	someRegion  = "eu-west-1"
	prodARN     = "arn:aws:eks:eu-west-1:111111111111:cluster/prod"
)

var prod = clusterID{place{someAccount, someRegion}, "prod"}

// Stored children are found by these names, so they can never change.
func TestChildrensNamesAreStable(t *testing.T) {
	for want, got := range map[string]string{
		"prod-111111111111-eu-west-1":               target{rancherCluster, "default"}.addressOf(prod).Name(),
		"prod-111111111111-eu-west-1-hub":           target{argoCDCluster, "hub"}.addressOf(prod).Name(),
		"prod-eu-111111111111-eu-west-1-25852a0df0": target{rancherCluster, "default"}.addressOf(clusterID{prod.place, "Prod_EU"}).Name(),
	} {
		if got != want {
			t.Errorf("name = %s, want %s", got, want)
		}
	}
}

const examples = 300

func TestChildrensNamesAreDistinctDNSLabels(t *testing.T) {
	names := rapid.StringMatching(`(x{60})?[aA][aA_-]{0,3}`)
	holders := map[string]clusterID{}
	for seed := range examples {
		for _, p := range []place{prod.place, {someAccount, "ap-southeast-1"}, {"222222222222", someRegion}} {
			id := clusterID{p, names.Example(seed)}
			name := target{rancherCluster, "default"}.addressOf(id).Name()
			if other, taken := holders[name]; taken && other != id || len(validation.IsDNS1123Label(name)) > 0 {
				t.Fatalf("%v is named %q, held by %v", id, name, other)
			}
			holders[name] = id
		}
	}
}

func TestAnyTagMakesAValidLabel(t *testing.T) {
	tags := rapid.StringMatching(`[a-zÅ日 _.:/=+@-]{0,90}`)
	for seed := range examples {
		tag := tags.Example(seed)
		key, value := labelKey(tag), fleet.LabelText(tag)
		if key != "" && len(validation.IsQualifiedName(key)) > 0 || len(validation.IsValidLabelValue(value)) > 0 {
			t.Errorf("the tag %q gives the key %q and the value %q", tag, key, value)
		}
	}
}

func TestEachShapeOfEventNamesItsCluster(t *testing.T) {
	const ignored = "(ignored)"
	for fields, want := range map[string]string{
		`"resources":["` + prodARN + `"],"detail":{}`:                                                                  "prod",
		`"detail":{"requestParameters":{"name":"prod"},"responseElements":null}`:                                       "prod",
		`"detail":{"requestParameters":{"clusterName":"prod"}}`:                                                        "prod",
		`"detail":{"requestParameters":{"name":7},"responseElements":{"cluster":{"arn":"` + prodARN + `"}}}`:           "prod",
		`"detail":{"requestParameters":{"resourceArn":"arn%3Aaws%3Aeks%3Aeu-west-1%3A111111111111%3Acluster%2Fprod"}}`: "prod",
		`"detail":"of no known shape"`:                                                                                 "",
		`"detail":{"errorCode":"AccessDenied","requestParameters":{"name":"prod"}}`:                                    ignored,
		`"detail":{"requestParameters":{"resourceArn":"arn:aws:eks:eu-west-1:111111111111:nodegroup/prod/a/1"}}`:       ignored,
		`"resources":["arn:aws:eks:eu-west-1:222222222222:cluster/prod"]`:                                              ignored,
	} {
		h, ok := readHint([]byte(`{"account":"111111111111","region":"eu-west-1",` + fields + `}`))
		if !ok {
			h.name = ignored
		}
		if h.name != want || h.place != prod.place {
			t.Errorf("%s: hint = %v, want %q", fields, h, want)
		}
	}
}

func TestARancherClusterIsKnownByItsBestClue(t *testing.T) {
	ca := func(der, end string) string {
		return base64.StdEncoding.EncodeToString([]byte("-----BEGIN CERTIFICATE-----\n" + der + "\n-----END CERTIFICATE-----" + end))
	}
	for registered, want := range map[string]string{
		`"name":"PROD"`:                                                             "by name",
		`"name":"other"`:                                                            "not found",
		`"name":"prod","driver":"k3s"`:                                              "not found",
		`"name":"prod","state":"removing"`:                                          "not found",
		`"name":"other","caCert":"` + ca("AAAA", "") + `"`:                          "for sure",
		`"name":"prod","caCert":"` + ca("BBBB", "") + `"`:                           "not found",
		`"name":"local","internal":true,"caCert":"` + ca("AAAA", "") + `"`:          "hosted",
		`"name":"other","annotations":{"muster.dev/eks-cluster":"` + prodARN + `"}`: "for sure",
		`"name":"prod","annotations":{"muster.dev/eks-cluster":"` + prodARN + `2"}`: "not found",
		`"name":"other","eksConfig":{"displayName":"prod","imported":true}`:         "by name",
		`"name":"other","eksConfig":{"displayName":"prod"}`:                         "hosted",
	} {
		var o rancher.Object
		if err := json.Unmarshal([]byte("{"+registered+"}"), &o); err != nil {
			t.Fatal(err)
		}
		listed := directory{byClue: map[clue][]existing{}}
		keepClues(o)
		listed.addFromRancher(o)
		got := "for sure"
		switch found, byName := listed.lookUp(target{rancherCluster, "default"}, cluster{clusterID: prod, arn: prodARN, ca: ca("AAAA", "\n")}); {
		case len(found) == 0:
			got = "not found"
		case found[0].hosted:
			got = "hosted"
		case byName:
			got = "by name"
		}
		if got != want {
			t.Errorf("%s: %s, want %s", registered, got, want)
		}
	}
}
