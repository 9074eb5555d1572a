package resource_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestValuesAreReadByTheirType(t *testing.T) {
	for written, want := range map[string]string{
		`{hsm_type: a, SIZE: "2", Sealed: "True"}`:                                            `{"hsmType":"a","sealed":true,"size":2}`,
		`{labels: {a: 007, b: no, c: 1.10, Team_X: 2026-01-02}}`:                              `{"labels":{"Team_X":"2026-01-02","a":"007","b":"no","c":"1.10"}}`,
		`{labels: {007: , no: 1e3}}`:                                                          `{"labels":{"007":"","no":"1e3"}}`,
		`{size: 010, ratio: "0.50", sealed: no}`:                                              `{"ratio":0.5,"sealed":false,"size":10}`,
		`{size: 2.0, mode: non_fips, hsmType: null}`:                                          `{"mode":"NON_FIPS","size":2}`,
		`{lid: [{colour: red}]}`:                                                              `{"lid":{"colour":"red"}}`,
		`{lids: [{colour: red}]}`:                                                             `{"lid":{"colour":"red"}}`,
		`{values: {b: [1, "1", 007, True, ~], a: 9007199254740993}}`:                          `{"values":{"a":9007199254740993,"b":[1,"1",7,true,null]}}`,
		`{values: {a: [no, "no", !!str no, 0644, 0x1F, 1_000, 1.2.3, -, 2026-01-02], on: y}}`: `{"values":{"a":[false,"no","no",420,31,1000,"1.2.3","-","2026-01-02"],"true":true}}`,
		`{labels: {<<: {a: x, b: y}, b: z}}`:                                                  `{"labels":{"a":"x","b":"z"}}`,
		`{token: {From_Secret: muster/inputs/a, Key: t}}`:                                     `{"token":{"fromSecret":"muster/inputs/a","key":"t"}}`,
		`{hsmType: {FromResource: TEST.box/b, Output: Info.server_version}}`:                  `{"hsmType":{"fromResource":"test.Box/b","output":"info.serverVersion"}}`,
	} {
		if got := readOne(t, head+"  "+written).Spec; string(got) != want {
			t.Errorf("%s\n got %s\nwant %s", written, got, want)
		}
	}
}

func TestEveryWayOfSavingADocumentMeansTheSame(t *testing.T) {
	plain := head + "  size: 2\n  labels: {mood: \"😀\"}\n"
	asJSON := `{"kind":"test.Box","name":"a","spec":{"size":2,"labels":{"mood":"\ud83d\ude00"}}}`
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	want := readOne(t, plain)
	for name, text := range map[string]string{
		"BOM":             "\ufeff" + plain,
		"CRLF":            strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16":          utf16,
		"blank documents": "---\n# nothing\n---\n" + plain + "---\n",
		"JSON":            asJSON,
		"JSON array":      "\ufeff[\n\t" + asJSON + "\n]",
		"defaults":        plain + "Connection: default\non_drift: Report\ndependsOn: []\nreadOnly: false\n",
	} {
		if got := readOne(t, text); !got.Equal(want) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
	got, err := reader.ReadJSON([]byte(`{"Kind":"TEST.BOX","Name":"a","RequestId":"r","Spec":{"Size":"2","Labels":{"mood":"😀"}}}`), "requestId")
	if err != nil || !got.Equal(want) {
		t.Errorf("CloudFormation's form: got %+v, %v", got, err)
	}
}

func TestProblemsNameThePlaceAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		head + "  size: 1\n  hsmTyp: a":                            "in.yaml:5: spec.hsmTyp: unknown property; did you mean hsmType?",
		head + "  size: 1\n  onDrift: repair":                      "spec.onDrift: unknown property; it belongs beside spec",
		head + "  size: 1\nhsmType: a":                             "hsmType: unknown property; it belongs under spec",
		head + "  size: 1\n" + head:                                "put a line of --- between",
		head + "  size: 1\n  Size: 2":                              "in.yaml:5: spec.size: is given twice",
		head + "  size: 1.5":                                       `in.yaml:4: spec.size: must be a whole number, not "1.5"`,
		head + "  mode: fips\n  size: -1":                          "in.yaml:5: spec.size: must not be negative",
		head + "  mode: fast":                                      "must be one of FIPS, NON_FIPS",
		head + "  zones: a,b":                                      "spec.zones: must be a list",
		head + "  lid: {}":                                         "spec.lid.colour: is required",
		head + "  lid: [{colour: a}, {colour: b}]":                 "spec.lid: must be one object",
		head + "  labels: {a: null}":                               "spec.labels.a: must be text, not null",
		head + "  hsmType: !Ref Type":                              "in.yaml:4: YAML tags",
		head + "\tsize: 1":                                         "in.yaml:4: this is not valid YAML",
		head + "  hsmType: {fromFile: a}":                          "fromFile works only",
		head + "dependsOn: [test.Box/a]":                           "cycle: test.Box/a -> test.Box/a",
		head + "dependsOn: [b]":                                    "in.yaml:4: dependsOn: \"b\" is not an address",
		head + "readOnly: true\nonDelete: destroy":                 "never destroys",
		head + "---\n" + head:                                      "in.yaml:5: name: test.Box/a is already declared at in.yaml:1",
		"kind: test.Bx\nname: a":                                   `in.yaml:1: kind: unknown kind "test.Bx"; did you mean test.Box?`,
		"kind: test.Box\nname: a/b":                                "in.yaml:2: name: \"a/b\" is not a valid name",
		"kind: test.Box\nname: ''":                                 "is not a valid name",
		"kind: test.Box":                                           "name: is required",
		"name: a":                                                  "kind: is required",
		"kind: test.Box\nname: prod eu":                            "as it holds ' '",
		"```yaml\n" + head + "```":                                 "Markdown code block",
		"kind:\u00a0test.Box\nname: a":                             "non-breaking space",
		"{\n  // note\n  \"kind\": \"test.Box\"}":                  "comments start with #",
		"// note\n[\n  {\n    \"kind\": \"test.Box\"}]":            "comments start with #",
		`[{"kind":"test.Box","name":"a"},`:                         "cut short",
		"just text":                                                "a document must be an object",
		"kind: caf\xe9":                                            "save it as UTF-8",
		"{\"kind\":\"test.Box\",\n\"nam\":\"a\"}":                  "in.yaml:2: nam: unknown property; did you mean name?",
		head + "  size: {fromResource: test.Box/b}":                "spec.size.output: is required",
		head + "  size: {fromResource: test.Box/b, output: idd}":   "has no output \"idd\"; did you mean id?",
		head + "  size: {fromResource: test.Box/b, output: zones}": "output zones of test.Box/b is a list",
		head + "dependsOn: test.Box/b\n---\nkind: test.Box\nname: b\nspec: {hsmType: {fromResource: test.Box/a, output: id}}": "test.Box/a -> test.Box/b -> test.Box/a",
	} {
		_, err := reader.ReadText("in.yaml", []byte(text))
		wantError(t, err, want)
	}
}

func TestImportsAndLookUpsNeedNoRequiredProperties(t *testing.T) {
	readOne(t, head+"  lid: {}\nimport: c-1")
	readOne(t, head+"  lid: {}\nreadOnly: true")
}

func TestMisplacedSecretsAreRefusedAndNeverRepeated(t *testing.T) {
	for _, written := range []string{
		`token: hunter2`, `token: [hunter2]`, `token: {hunter2}`, `token: {value: hunter2}`, `token: *hunter2`,
		`token: !hunter2`, `token: @hunter2`, `token: "hunter2`, `token: a: hunter2`, `token: !!int hunter2`, `token:hunter2`,
		`token: {fromSecret: hunter2}`, `token: {fromSecret: muster/inputs/a, hunter2}`, `token: {fromFile: hunter2}`,
		`token: {fromSecret: muster/connections/hunter2}`, `token: {fromSecret: muster/inputs/../outputs/hunter2}`,
		`token: {fromSecret: "arn:aws:secretsmanager:eu-west-1:1:secret:muster/outputs/hunter2"}`,
		`lid: {password:hunter2}`, `lid: hunter2`, `tokn: hunter2`,
		`hsmType: {fromSecret: muster/inputs/a}`, `labels: {fromSecret: muster/inputs/a}`,
		`values: {deep: [{fromSecret: muster/inputs/a}]}`,
		`values: {deep: [{fromResource: test.Box/b, output: kubeconfig}]}`,
		`hsmType: {fromResource: test.Box/b, output: kubeconfig}`,
		`token: {fromResource: test.Box/b, output: id}`,
	} {
		if _, err := reader.ReadText("in.yaml", []byte(head+"  "+written)); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: error is %v", written, err)
		}
	}
	_, err := reader.ReadJSON([]byte(`{"kind":"test.Box","name":"a","spec":{"token":hunter2}}`))
	if err == nil || strings.Contains(err.Error(), "'h'") {
		t.Errorf("malformed JSON: error is %v", err)
	}
}

func TestInputPastTheLimitsIsRefused(t *testing.T) {
	var bomb, dependencies, many strings.Builder
	bomb.WriteString(head + "  values:\n    a0: &a0 [x, x, x, x, x, x, x, x, x]\n")
	for i := 1; i < 20; i++ {
		fmt.Fprintf(&bomb, "    a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	for i := range 41 {
		fmt.Fprintf(&dependencies, "test.Box/b%d,", i)
	}
	for i := range 10_001 {
		fmt.Fprintf(&many, `{"kind":"test.Box","name":"b%d"}`, i)
	}
	nested := func(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }
	for _, c := range []struct{ text, want string }{
		{bomb.String(), "larger than 200 KB"},
		{head + "  values: &a [*a]", "32 levels"},
		{head + "  values: " + nested(31), "32 levels"},
		{nested(100_000), "32 levels"},
		{`{"name":"` + strings.Repeat("x", 3<<20) + `"}`, "larger than 200 KB"},
		{`{"spec":` + nested(40) + "}", "32 levels"},
		{head + "  hsmType: " + strings.Repeat("x", 201<<10), "larger than 200 KB"},
		{head + "  hsmType: " + strings.Repeat("x", 1<<20), "larger than 200 KB"},
		{head + "dependsOn: [" + dependencies.String() + "]", "at most 40"},
		{many.String(), "at most 10000 documents"},
		{head + strings.Repeat("---\n", 50_000), "at most 10000 documents"},
		{head + strings.Repeat("--- []\n", 50_000), "at most 10000 documents"},
	} {
		_, err := reader.ReadText("in.yaml", []byte(c.text))
		wantError(t, err, c.want)
	}
	readOne(t, head+"  values: "+nested(30))
	readOne(t, head+"  hsmType: "+strings.Repeat("x", 199<<10))
}
