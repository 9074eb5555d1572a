package resource_test

import (
	"encoding/json"
	"testing"

	"github.com/muster/muster/shared/resource"
)

func TestCredentialsAreToldFromSettings(t *testing.T) {
	for _, c := range []struct {
		name, value string
		want        bool
	}{
		{"AZURE_CLIENT_SECRET", "x1", true}, {"AWS_SECRET_ACCESS_KEY", "x1", true}, {"AWS_SESSION_TOKEN", "x1", true}, {"PGPASSWORD", "x1", true},
		{"apiKey", "x1", true}, {"DB_PASS", "x1", true}, {"HTTPS_PROXY", "http://ann:pw@proxy", true}, {"GOOGLE_CREDENTIALS", "-----BEGIN PRIVATE KEY-----", true},
		{"AWS_ACCESS_KEY_ID", "AKIA", false}, {"AWS_WEB_IDENTITY_TOKEN_FILE", "/t", false}, {"GOOGLE_APPLICATION_CREDENTIALS", "/c.json", false},
		{"HOOK", "https://x.example.com/?a=1&access_token=x1", true}, {"HOOK", "https://x.example.com/?design=a&tokens=2", false},
		{"USE_TOKEN", "true", false}, {"PROXY_BYPASS", "a", false}, {"HTTPS_PROXY", "http://proxy", false},
	} {
		if got := resource.IsCredential(c.name, c.value); got != c.want {
			t.Errorf("%s=%s is a credential: %t, want %t", c.name, c.value, got, c.want)
		}
	}
	for args, want := range map[[2]string]bool{
		{"--password", "x1"}: true, {"azure", "--password x1"}: true, {"-c", "TOKEN=x1 login"}: true, {"-c", "login --token-file /t"}: false, {"azure", "--client-secret=x1"}: true,
		{"get-token", "prod"}: false, {"--token", "--verbose"}: false, {"--token=", "prod"}: false, {"--token-cache-dir", "/tmp"}: false,
	} {
		if got := resource.IsCredentialArgument(args[0], args[1]); got != want {
			t.Errorf("%v ends in a credential: %t, want %t", args, got, want)
		}
	}
}

func TestATemplateGetsAsTextWhatWouldLoseItsType(t *testing.T) {
	for spec, want := range map[string]string{
		`{"size":1,"values":{"a":[false,"<"]}}`:                `{"size":1,"values":"{\"a\":[false,\"\u003c\"]}"}`,
		`{"values":{"a":"80"}}`:                                `{"values":"{\"a\":\"80\"}"}`,
		`{"values":{"a":"b"}}`:                                 `{"values":{"a":"b"}}`,
		`{"values":"a: 1"}`:                                    `{"values":"a: 1"}`,
		`{"values":{"a":1,"b":{"fromResource":"test.Box/b"}}}`: `{"values":{"a":1,"b":{"fromResource":"test.Box/b"}}}`,
	} {
		var value any
		if err := json.Unmarshal([]byte(spec), &value); err != nil {
			t.Fatal(err)
		}
		if got, _ := json.Marshal(resource.KeepTypes(box.Spec, value)); string(got) != want {
			t.Errorf("%s\n got %s\nwant %s", spec, got, want)
		}
	}
}
