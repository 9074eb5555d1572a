package cloudformation

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/shared/catalog"
	"github.com/muster/muster/shared/engine"
	"github.com/muster/muster/shared/provider"
	"github.com/muster/muster/shared/resource"
)

const (
	bucket    = "https://cloudformation-custom-resource-response-euwest1"
	signature = "X-Amz-Signature=0123456789abcdef"
	sample    = `{"RequestType":"Update","RequestId":"5d47","LogicalResourceId":"Payments","PhysicalResourceId":"cloudhsm.Cluster/payments",
		"StackId":"arn:aws:cloudformation:eu-west-1:123456789012:stack/app/0e5f",
		"ResponseURL":"` + bucket + `.s3-eu-west-1.amazonaws.com/arn%3Aaws%7CPayments?X-Amz-Date=20261231T080000Z&` + signature + `",
		"ResourceProperties":{"ServiceToken":"arn","ServiceTimeout":"600","Kind":"cloudhsm.Cluster","Name":"payments",
			"Spec":{"HsmType":"hsm2m.medium","Mode":"FIPS","SubnetIds":["subnet-0a1b2c3d"],"HsmCount":"1"}},
		"OldResourceProperties":{"kind":"cloudhsm.Cluster","name":"older"}}`
)

var reader = resource.Reader{Kinds: catalog.Kinds(), Prefix: "muster"}

func FuzzAnyRequestThatIsReadCanBeAnswered(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte(strings.Replace(sample, `"600"`, `-1e99`, 1)))
	f.Add([]byte(strings.Replace(sample, `"Update"`, `"Create"`, 1)))
	f.Add([]byte(`{"RequestId":"r","LogicalResourceId":"l","StackId":"s","ResponseURL":"?` + signature + `","ResourceProperties":[{}]}`))
	f.Add([]byte(`{"ResponseURL":["?` + signature + `"]}`))
	f.Fuzz(func(t *testing.T, payload []byte) {
		req, err := ReadRequest(payload)
		if err != nil {
			if strings.Contains(err.Error(), signature) {
				t.Fatalf("the error quotes the URL: %v", err)
			}
			return
		}
		exchange := newExchange(req, reader, time.Now())
		if left := exchange.deadline().Sub(exchange.At); left >= LongestTimeout {
			t.Errorf("the deadline is %s away", left)
		}
		doc, err := req.document(reader)
		if err == nil {
			if doc.Address() != exchange.Address {
				t.Errorf("the document is %s and its exchange is for %q", doc.Address(), exchange.Address)
			}
			return
		}
		var answer Answer
		body := exchange.failure(err.Error()).encode()
		if json.Unmarshal(body, &answer) != nil || len(body) > longestAnswer || answer.Reason == "" || answer.PhysicalResourceID == "" {
			t.Errorf("CloudFormation would refuse %s", body)
		}
	})
}

func TestDeadlineCountsFromWhenCloudFormationAsked(t *testing.T) {
	req, err := ReadRequest([]byte(sample))
	if err != nil {
		t.Fatal(err)
	}
	asked := time.Date(2026, 12, 31, 8, 0, 0, 0, time.UTC)

	got := newExchange(req, reader, asked.Add(3*time.Minute)).deadline()

	if want := asked.Add(9 * time.Minute); !got.Equal(want) {
		t.Errorf("deadline = %s, want %s", got, want)
	}
}

func TestAnswersGoOnlyToTheResponseBucketOrTheEndpoint(t *testing.T) {
	door := Door{Engine: &engine.Engine{Services: provider.Services{Deployment: provider.Deployment{Partition: "aws", Region: "eu-west-1"}}}}
	door.AWS.BaseEndpoint = new("http://127.0.0.1:4566")
	for url, want := range map[string]bool{
		bucket + ".s3-eu-west-1.amazonaws.com/a%3Ab%7Cc?x=1": true,
		bucket + ".s3.eu-west-1.amazonaws.com/a":             true,
		"http://127.0.0.1:4566/cloudformation-response/a":    true,

		"http" + bucket[5:] + ".s3.eu-west-1.amazonaws.com/a":    false,
		bucket + ".s3.eu-west-1.amazonaws.com.example.com/a":     false,
		bucket + ".s3.eu-west-1.amazonaws.com@example.com/a":     false,
		bucket + "-mine.s3.eu-west-1.amazonaws.com/a":            false,
		bucket + ".s3.eu-west-1.amazonaws.com:8443/a":            false,
		"https://mine.s3.eu-west-1.amazonaws.com/" + bucket[8:]:  false,
		"http://127.0.0.1:4567/cloudformation-response/a":        false,
		"http://user@127.0.0.1:4566/cloudformation-response/a":   false,
		"http://127.0.0.1:4566/cloudformation-response/\x7f%zz?": false,
	} {
		if got := door.checkDestination(url) == nil; got != want {
			t.Errorf("%s: allowed = %t, want %t", url, got, want)
		}
	}
}

func TestEachPartitionsResponseBucketIsKnown(t *testing.T) {
	for region, suffix := range map[string]string{
		"us-gov-west-1": "amazonaws.com", "cn-north-1": "amazonaws.com.cn", "eusc-de-east-1": "amazonaws.eu", "us-iso-east-1": "c2s.ic.gov",
		"us-isob-east-1": "sc2s.sgov.gov", "eu-isoe-west-1": "cloud.adc-e.uk", "us-isof-south-1": "csp.hci.ic.gov",
	} {
		door := Door{Engine: &engine.Engine{Services: provider.Services{Deployment: provider.Deployment{Region: region}}}}
		host := "https://cloudformation-custom-resource-response-" + strings.ReplaceAll(region, "-", "") + ".s3." + region + "."
		if err := door.checkDestination(host + suffix + "/a"); err != nil || door.checkDestination(host+"example.com/a") == nil {
			t.Errorf("%s: %v", region, err)
		}
	}
}
