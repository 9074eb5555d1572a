package migrate_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/scripts/internal/migrate"
	"github.com/muster/muster/shared/catalog"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/resource"
)

var reader = resource.Reader{Kinds: catalog.Kinds()}

func convert(text string) (*migrate.Result, error) {
	state, err := migrate.Read(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	return migrate.Convert(state, migrate.Options{Reader: reader, SecretFolder: "muster/inputs/m/"})
}

func state(resources ...string) string {
	return `{"version": 4, "resources": [` + strings.Join(resources, ",") + `]}`
}

// block is a resource at an address such as module.a.rancher2_user.ann, with instances.
func block(address string, instances ...string) string {
	parts := strings.Split(address, ".")
	n := len(parts)
	return fmt.Sprintf(`{"mode": "managed", "module": %q, "type": %q, "name": %q, "instances": [%s]}`,
		strings.Join(parts[:n-2], "."), parts[n-2], parts[n-1], strings.Join(instances, ","))
}

func one(address, attributes string, more ...string) string {
	return block(address, instance(attributes, more...))
}

func instance(attributes string, more ...string) string {
	return "{" + strings.Join(append(more, `"attributes": {`+attributes+`}`), ",") + "}"
}

func marked(attribute string) string {
	return `"sensitive_attributes": [[{"type": "get_attr", "value": "` + attribute + `"}]]`
}

func stack(resources ...string) string {
	return `{"version": 3, "deployment": {"resources": [` + strings.Join(resources, ",") + `]}}`
}

func custom(token, name, id, inputs string, more ...string) string {
	return "{" + strings.Join(append(more, fmt.Sprintf(`"urn": "urn:pulumi:s::p::%s::%s", "custom": true, "type": %[1]q, "id": %[3]q, "inputs": {%[4]s}, "outputs": {%[4]s}`,
		token, name, id, inputs)), ",") + "}"
}

func secret(field, value string) string {
	return fmt.Sprintf(`{"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", %q: %q}`, field, value)
}

// shown is all that a result would put on a screen or a disk.
func shown(result *migrate.Result) string {
	text := fmt.Sprintf("%s\n%v\n", encode.JSON(result), result.Secrets)
	for _, doc := range result.Documents {
		text += fmt.Sprintf("%s on %s imports %s: %s\n", doc.Address(), doc.Connection, doc.Import, doc.Spec)
	}
	for _, file := range result.Files {
		text += file.Text
	}
	return text
}

const app = `"id": "c-1.web/web", "cluster_id": "c-1", "namespace": "web", "name": "web", `

// Every secret in these cases holds the word HUSH.
func TestConvert(t *testing.T) {
	for name, c := range map[string]struct {
		state             string
		has, lacks, holds []string
	}{
		"false and 0 stay where they say something": {
			state: state(one("rancher2_feature.f", `"id": "fleet", "name": "fleet", "value": false`),
				one("rancher2_app_v2.a", app+`"wait": false, "force_upgrade": false`),
				one("rancher2_cluster_v2.c", `"id": "fleet-default/c", "name": "c", "fleet_namespace": "fleet-default", "enable_network_policy": false,
					"rke_config": [{"chart_values": "", "etcd": [], "machine_pools": [{"name": "p", "quantity": 0, "machine_os": "linux", "machine_config": [{"kind": "K", "name": "m"}]}]}]`)),
			has:   []string{`"value":false`, `"wait":false`, `{"name":"c","rkeConfig":{"machinePools":[{"machineConfig":{"kind":"K","name":"m"},"name":"p","quantity":0}]}}`},
			lacks: []string{"forceUpgrade"},
		},
		"what Rancher fills in is dropped": {
			state: state(one("rancher2_cluster.c", `"id": "c-1", "name": "c", "driver": "rke2", "kube_config": "HUSH", "cluster_registration_token": [{"token": "HUSH"}],
					"labels": {"cattle.io/creator": "norman"}, "rke2_config": [{"version": "v1.33.1+rke2r1"}]`),
				one("rancher2_cluster_role_template_binding.b", `"id": "c-1:b", "user_id": "u-1", "user_principal_id": "github_user://7"`),
				one("rancher2_cluster_sync.s", `"id": "c-1", "cluster_id": "c-1", "kube_config": "HUSH"`)),
			has:   []string{`imports c-1: {"name":"c"}`, "rke2Config is left out", `{"userPrincipalId":"github_user://7"}`, "from = rancher2_cluster_sync.s"},
			lacks: []string{"no such property", "rancher.ClusterSync/"},
		},
		"an unknown attribute is named, and takes along a list that is written whole": {
			state: state(one("rancher2_global_role.r", `"id": "gr-1", "name": "r", "novelty": "x", "unused": "", "rules": [{"verbs": ["get"], "api_groups": [null], "oddity": true}]`),
				one("rancher2_role_template.r", `"id": "rt-1", "rules": [{"verbs": ["get"], "api_groups": [null]}]`)),
			has:   []string{`gr-1: {"name":"r"}`, "novelty, rules.0.oddity (and with it all of rules)", `"apiGroups":[""]`},
			lacks: []string{"unused"},
		},
		"credentials leave a chart's values": {
			state: state(one("rancher2_app_v2.a", app+`"values": "on: no\nbig: 12345678901234567\nexistingSecret: db\ndb: {user: shop, password: HUSH1}\nurl: https://a:HUSH2@b\nenv: [{name: API_TOKEN, value: HUSH3}]\nconf: |\n  secret_key = HUSH4"`)),
			has:   []string{`"values":{"big":12345678901234567,"db":{"user":"shop"},"existingSecret":"db","true":false}`, `"secretValues":{"fromSecret"`},
			holds: []string{"HUSH1", "HUSH2", "HUSH3", "HUSH4"},
		},
		"credentials go by other names and by their shape": {
			state: state(one("rancher2_app_v2.a", app+`"values": "conn: Server=db;User Id=sa;Password=HUSH1;\nheaders: {X-Auth: Bearer HUSH2xx}\nrootPass: HUSH3\nargs: [--password, HUSH4]\n`+
				`passwords: [HUSH5]\nsecrets: {stripe: HUSH6}\ncredentials: HUSH7\nencryptionKey: HUSH8\nsecretKeyBase: HUSH9\nlicense_key: HUSHa\npwd: HUSHb\nto: https://hooks.slack.com/services/HUSHc\n`+
				`run: agent --token HUSHd\nimagePullSecrets: [{name: pull}]\ntopologyKey: zone\nbypass: all\ntokens: {enabled: true}"`)),
			has:   []string{`"values":{"bypass":"all","imagePullSecrets":[{"name":"pull"}],"tokens":{"enabled":true},"topologyKey":"zone"}`},
			holds: []string{"HUSH1", "HUSH4", "HUSH6", "HUSHd"},
		},
		"marked values go whole": {
			state: state(one("rancher2_app_v2.a", app+`"values": "licence: HUSH"`, marked("values"))),
			lacks: []string{`"values"`}, holds: []string{"licence: HUSH"},
		},
		"a secret is known again under a harmless name": {
			state: state(one("rancher2_app_v2.a", app+`"values": "motd: log in with HUSH-HUSH"`),
				one("rancher2_project.p", `"id": "c-1:p-1", "description": "HUSH-HUSH"`),
				one("rancher2_user.u", `"id": "u-1", "username": "u", "password": "HUSH-HUSH"`)),
			has: []string{"may hold a secret: spec.description"}, holds: []string{"log in with HUSH-HUSH"},
		},
		"secrets without a secret field are left out": {
			state: state(one("rancher2_cluster_v2.c", `"id": "fleet-default/c", "agent_env_vars": [{"name": "A", "value": "b"}, {"name": "PROXY_PASSWORD", "value": "HUSH"}],
					"rke_config": [{"additional_manifest": "kind: Secret\nstringData: {a: HUSH}", "machine_global_config": "token: HUSH", "chart_values": "a: b"}]`),
				one("rancher2_machine_config_v2.m", `"id": "fleet-default/m", "kind": "Amazonec2Config", "amazonec2_config": [{"region": "r", "userdata": "export DB_PASSWORD=HUSH"}]`),
				one("rancher2_setting.s", `"id": "s", "name": "s", "value": "HUSH"`, marked("value")),
				one("rancher2_catalog_v2.c", `"id": "c-1.c", "cluster_id": "c-1", "url": "https://a:HUSH@charts.example.com"`)),
			has: []string{"spec.agentEnvVars, spec.rkeConfig.additionalManifest, spec.rkeConfig.machineGlobalConfig", `{"rkeConfig":{"chartValues":{"a":"b"}}}`,
				`imports amazonec2/fleet-default/m: {"amazonec2Config":{"region":"r"}}`, "spec.value", "spec.url"},
		},
		"what cannot be written without its secret stays behind": {
			state: state(one("argocd_repository.r", `"id": "x", "repo": "https://a:HUSH@git.example.com/r"`),
				one("argocd_cluster.c", `"id": "x", "server": "https://c", "config": [{"exec_provider_config": [{"command": "c", "args": ["--token", "HUSH"]}]}]`),
				one("rancher2_token.t", `"id": "token-1", "token": "HUSH"`), one("rancher2_bootstrap.b", `"id": "u-1", "password": "HUSH"`)),
			has:   []string{"its URL holds a password", "its config.execProviderConfig.args holds a secret", "cannot renew", "only set the server up"},
			lacks: []string{"imports", "from ="},
		},
		"large secrets are spread, and binary ones left out": {
			state: state(one("rancher2_secret_v2.s", fmt.Sprintf(`"id": "c-1.n/s", "cluster_id": "c-1", "data": {"a": %[1]q, "b": %[1]q, "c": "%[2]s%[2]s"}`, strings.Repeat("HUSH", 10_000), strings.Repeat("HUSH", 10_000))),
				one("rancher2_secret.s", `"id": "p-1:s", "project_id": "c-1:p-1", "data": {"text": "SFVTSA==", "binary": "/v8="}`)),
			has:   []string{`"b":{"fromSecret":"muster/inputs/m/rancher.SecretV2/s/2"`, "spec.data.c", "spec.data.binary"},
			holds: []string{`{"data.text":"HUSH"}`},
		},
		"a resource of which an instance stays gets no removed block": {
			state: state(block("rancher2_user.u", instance(`"id": "u-1"`, `"index_key": "it's \"${a}\""`), instance(`"id": "u-2"`, `"index_key": "b", "status": "tainted"`),
				instance(`"id": "u-3"`, `"index_key": "c"`), instance(`"id": "u-4"`, `"index_key": "c", "deposed": "00a1"`), instance(`"id": "u-1"`, `"index_key": "twin"`))),
			has:   []string{"rancher.User/u-it-s-a on", `'rancher2_user.u["it'"'"'s \"$${a}\""]'` + "\n", "has no removed block", "tainted", "yet to destroy", "the same object as"},
			lacks: []string{"from =", "imports u-3", `'rancher2_user.u["c"]'`},
		},
		"names": {
			state: state(one("module.a.module.b[0].rancher2_user.this", `"id": "u-1"`, `"index_key": 0`), one("rancher2_user.this", `"id": "u-2"`),
				one("rancher2_user.Ann_B", `"id": "u-3"`), one("rancher2_user.ann-b", `"id": "u-4"`), one("rancher2_user.名", `"id": "u-5"`),
				one("rancher2_user."+strings.Repeat("x", 300), `"id": "u-6"`)),
			has:   []string{"rancher.User/a-b-0 on", "rancher.User/this on", "rancher.User/ann-b-", "imports u-3", "imports u-4", "imports u-5", "imports u-6", "from = module.a.module.b.rancher2_user.this\n"},
			lacks: []string{"rancher.User/ann-b on"},
		},
		"a reference stays within its connection and its cluster": {
			state: state(one("rancher2_namespace.a", `"id": "web", "name": "web", "project_id": "c-1:p-1"`), one("rancher2_namespace.b", `"id": "web", "name": "web", "project_id": "c-2:p-1"`),
				one("rancher2_config_map_v2.m", `"id": "c-2.web/m", "cluster_id": "c-2", "namespace": "web"`),
				one("rancher2_cluster.c", `"id": "c-2"`, `"provider": "module.eu.provider[\"registry.terraform.io/rancher/rancher2\"]"`)),
			has: []string{`{"clusterId":"c-2","namespace":{"fromResource":"rancher.Namespace/b","output":"name"}}`, "rancher.Cluster/c on eu", `"provider":"module.eu.rancher2"`},
		},
		"each region is a connection": {
			state: state(one("aws_cloudhsm_v2_cluster.a", `"id": "cluster-aaaaaaaaaaa", "region": "eu-west-1"`), one("aws_cloudhsm_v2_cluster.b", `"id": "cluster-bbbbbbbbbbb", "region": "us-east-1"`),
				one("aws_cloudhsm_v2_hsm.h", `"id": "hsm-1", "cluster_id": "cluster-ccccccccccc"`)),
			has:   []string{"Cluster/a on eu-west-1", "Cluster/b on us-east-1", "only with its cluster"},
			lacks: []string{"from = aws_cloudhsm_v2_hsm"},
		},
		"Pulumi's plurals, providers and parents": {
			state: stack(`{"urn": "urn:pulumi:s::p::acme:Team::red", "type": "acme:Team"}`,
				custom("argocd:index/application:Application", "web", "web:argocd", `"metadata": {"name": "web"}, "spec": {"project": "default", "destination": {"name": "a"},
					"sources": [{"repoUrl": "https://g", "path": "p", "helm": {"parameters": [{"name": "a", "value": "b"}]}}], "syncPolicy": {"automated": {"__defaults": []}}}`,
					`"parent": "urn:pulumi:s::p::acme:Team::red"`, `"provider": "urn:pulumi:s::p::pulumi:providers:argocd::Hub EU::04da"`),
				custom("argocd:index/application:Application", "Web", "b:argocd", `"metadata": {"name": "b"}, "spec": {}`, `"provider": "urn:pulumi:s::p::pulumi:providers:argocd::default_1_2_0::04da"`),
				custom("aws:cloudhsmv2/cluster:Cluster", "hsm", "cluster-aaaaaaaaaaa", `"hsmType": "hsm1.medium"`),
				custom("rancher2:index/user:User", "old", "u-1", "", `"delete": true`), custom("rancher2:index/user:User", "old", "u-2", ""),
				custom("rancher2:index/user:User", "torn", "u-3", `"password": `+secret("plaintext", "29 HUSH"))),
			has: []string{`Application/red-web on hub-eu imports web: {"destination":{"name":"a"},"name":"web","project":"default",` +
				`"source":{"helm":{"parameters":[{"name":"a","value":"b"}]},"path":"p","repoURL":"https://g"},"syncPolicy":{"automated":{}}}`,
				"on default imports b", `{"hsmType":"hsm1.medium"}`, "did not finish", "is damaged"},
			lacks: []string{"imports u-", "User::old\n"},
		},
		"Pulumi's Secrets, and ciphertext where it does not matter": {
			state: stack(custom("kubernetes:core/v1:Secret", "c", "argocd/c", `"apiVersion": "v1", "metadata": {"labels": {"argocd.argoproj.io/secret-type": "cluster"}},
					"data": `+secret("plaintext", `{"server": "aHR0cHM6Ly9j"}`)+`, "stringData": `+secret("plaintext", `{"config": `+secret("plaintext", `"{\"bearerToken\": \"HUSH\"}"`)+`}`)),
				custom("kubernetes:core/v1:Secret", "other", "web/c", `"data": `+secret("ciphertext", "v1:AAAA")),
				custom("kubernetes:core/v1:Secret", "git", "argocd/git", `"apiVersion": "v1", "metadata": {"labels": {"argocd.argoproj.io/secret-type": "repository"}},
					"stringData": {"url": "git@g:r.git", "sshPrivateKey": "HUSH key", "insecure": "false", "enableLfs": "true"}`)),
			has:   []string{`imports https://c: {"config":{"bearerToken":{"fromSecret"`, `imports git@g:r.git: {"enableLfs":true,"sshPrivateKey":{"fromSecret"`},
			holds: []string{`{"config.bearerToken":"HUSH"}`, "HUSH key"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := convert(c.state)
			if err != nil {
				t.Fatal(err)
			}
			text, stored := shown(result), ""
			for _, s := range result.Secrets {
				stored += s.Reveal()
			}
			for _, check := range []struct {
				in    string
				parts []string
				want  bool
			}{{text, c.has, true}, {text, append(c.lacks, "HUSH", "no valid document"), false}, {stored, c.holds, true}} {
				for _, part := range check.parts {
					if strings.Contains(check.in, part) != check.want {
						t.Errorf("has %s: %t, in\n%.3000s", part, !check.want, check.in)
					}
				}
			}
		})
	}
}

func TestAStateThatCannotBeReadGetsItsCause(t *testing.T) {
	whole := state(one("rancher2_user.u", `"id": "u-1", "password": "HUSH"`))
	for text, want := range map[string]string{
		" \n":                 "it is empty",
		whole[:len(whole)-9]:  "cut short",
		whole + "\nHUSH":      "line 2 is not valid JSON",
		"\x1f\x8b\x08\x00":    "compressed",
		"Acquiring lock\n{}":  "other output before the state",
		`resource "a" "b" {}`: "be a configuration",
		`{"HUSH": 1}`:         "no state of",

		`{"serial": 1, "encrypted_data": "HUSH", "encryption_version": "v0"}`:                              "encrypted by OpenTofu",
		`{"version": "ENC[HUSH]", "resources": "ENC[HUSH]", "sops": {}}`:                                   "encrypted by SOPS",
		`{"version": 3, "modules": []}`:                                                                    "before Terraform 0.12",
		`{"version": 3, "lineage": "1", "backend": {"config": "HUSH"}}`:                                    "which backend",
		`{"version": 5, "resources": []}`:                                                                  "Terraform state with version 5",
		`{"version": "HUSH", "resources": []}`:                                                             "no whole number",
		`{"version": 9, "deployment": {}}`:                                                                 "Pulumi stack with version 9",
		`{"format_version": "1.0", "values": {}}`:                                                          "show -json",
		`{"version": 4, "resources": [{"instances": "HUSH"}]}`:                                             "is not what a state holds there",
		state(block("rancher2_user.u\n}\nresource")):                                                       "that Terraform never writes",
		state(one("rancher2_user.u", "", `"index_key": []`)):                                               "neither text nor a number",
		stack(`{"urn": "HUSH"}`):                                                                           "has no URN",
		stack(custom("rancher2:index/user:User", "u", "u-1", `"password": `+secret("ciphertext", "HUSH"))): "--show-secrets",
	} {
		if _, err := convert(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "HUSH") {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

// Any value of a state may be replaced by one of another type.
func TestADamagedStateGivesValidDocumentsAndNoSecret(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	odd := []string{`null`, `[]`, `[null]`, `[[1]]`, `{}`, `{"a": {}}`, `""`, `"text"`, `7`, `true`}
	var damage func(value any) any
	damage = func(value any) any {
		if random.IntN(60) == 0 {
			return json.RawMessage(odd[random.IntN(len(odd))])
		}
		switch value := value.(type) {
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(value)) {
				value[key] = damage(value[key])
			}
		case []any:
			for i := range value {
				value[i] = damage(value[i])
			}
		}
		return value
	}
	documents := 0
	for _, name := range []string{"gitops.tfstate", "platform.stack.json"} {
		sample, err := os.ReadFile("../../test/acceptance/cli/testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		for range 150 {
			var root any
			_ = json.Unmarshal(sample, &root)
			text := string(encode.JSON(damage(root)))
			result, err := convert(text)
			if err != nil {
				continue
			}
			if all := shown(result); strings.Contains(all, "t0ken") || strings.Contains(all, "passw0rd") {
				t.Fatalf("a secret is in\n%s", all)
			}
			for _, doc := range result.Documents {
				if _, err := reader.ReadJSON(encode.JSON(doc)); err != nil {
					t.Fatalf("%s: %v, from\n%s", doc.Address(), err, text)
				}
				documents++
			}
		}
	}
	if documents < 300 {
		t.Errorf("only %d documents came of it", documents)
	}
}
