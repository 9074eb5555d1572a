package eventbridge

import (
	"encoding/json"
	"testing"
)

func TestPatternsMatchAsOnAWS(t *testing.T) {
	var event map[string]any
	if err := json.Unmarshal([]byte(`{"source": "aws.eks", "account": "1", "resources": ["a", "b"], "detail": {"count": 2, "name": "Prod"}}`), &event); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]bool{
		`{"source": ["x", "aws.eks"], "resources": ["b"]}`:     true,
		`{"source": ["aws.eks"], "account": ["2"]}`:            false,
		`{"detail": {"count": [2]}}`:                           true,
		`{"detail": {"count": ["2"]}}`:                         false,
		`{"detail": {"name": [{"prefix": "prod"}]}}`:           false,
		`{"detail": {"name": [{"wildcard": "P*d"}]}}`:          true,
		`{"detail": {"errorCode": [{"exists": false}]}}`:       true,
		`{"detail": {"errorCode": [{"anything-but": ["x"]}]}}`: false,
		`{"source": [{"anything-but": {"prefix": "aws."}}]}`:   false,
	} {
		if p, err := parsePattern(text); err != nil || p.matches(event) != want {
			t.Errorf("%s: want %v, error %v", text, want, err)
		}
	}
}
