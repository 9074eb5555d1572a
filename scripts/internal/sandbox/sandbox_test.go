package sandbox_test

import (
	"github.com/muster/muster/scripts/internal/sandbox/lambda"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/muster/muster/scripts/internal/sandbox"
	"github.com/muster/muster/scripts/internal/sandbox/iam"
	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/state"
	"github.com/muster/muster/shared/store"
)

func TestMain(m *testing.M) {
	sandbox.ServeIfFunction()
	os.Exit(m.Run())
}

const (
	cluster  = "argocd.Cluster/prod"
	document = `
kind: argocd.Cluster
name: prod
spec:
  server: https://prod.example.com
  config: {bearerToken: {fromSecret: muster/inputs/prod}}
`
)

func inProcesses(o *sandbox.Options) { o.InProcess = false }

func TestAnEventRunsTheRealHandlers(t *testing.T) {
	for mode, option := range map[string]sandboxtest.Option{"in this process": sandboxtest.NoSchedules, "in their own": inProcesses} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			w := sandboxtest.New(t, option)
			w.PutSecret("muster/inputs/prod", "token")
			w.Apply(document)
			w.Await(cluster, state.Ready)
			if got := len(w.ArgoCD.Clusters()); got != 1 {
				t.Errorf("Argo CD has %d clusters, want 1", got)
			}
		})
	}
}

func TestAFunctionIsHeldToItsRole(t *testing.T) {
	t.Parallel()
	w := sandboxtest.New(t, sandboxtest.NoSchedules)
	role := func(function string) aws.Config {
		cfg := w.AWS()
		keys := w.IAM.Issue("arn:aws:iam::" + sandbox.Account + ":role/" + w.Prefix + "-" + function + "-" + sandbox.Region)
		cfg.Credentials = credentials.StaticCredentialsProvider{Value: keys}
		return cfg
	}
	read := func(function, secret string) error {
		w.PutSecret(secret, "value")
		_, err := secretsmanager.NewFromConfig(role(function)).GetSecretValue(t.Context(), &secretsmanager.GetSecretValueInput{SecretId: new(w.Local(secret))})
		return err
	}
	if err := read("argocd-register", "muster/inputs/prod"); err != nil {
		t.Errorf("a granted call: %v", err)
	}
	refused := map[string]error{
		"another action":   read("intake", "muster/inputs/prod"),
		"another resource": read("argocd-register", "muster/connections/rancher/default"),
		"a condition":      store.New(role("intake"), w.Prefix, nil).SetPaused(t.Context(), true),
	}
	for what, err := range refused {
		if failure.AWSCode(err) != "AccessDeniedException" {
			t.Errorf("%s: got %v, want it denied", what, err)
		}
	}
	if problems := w.TakeProblems(); len(problems) != len(refused) {
		t.Errorf("problems = %v, want one for each refusal", problems)
	}
}

func TestARoleIsAssumedOnlyAsItsTrustAllows(t *testing.T) {
	t.Parallel()
	w := sandboxtest.New(t, sandboxtest.NoSchedules)
	const member, stranger = "arn:aws:iam::111111111111:role/member", "arn:aws:iam::111111111111:role/stranger"
	w.IAM.AddRole(iam.Role{ARN: member, Trusts: []string{"arn:aws:iam::" + sandbox.Account + ":root"}, ExternalID: "agreed"})
	w.IAM.AddRole(iam.Role{ARN: stranger, Trusts: []string{"arn:aws:iam::222222222222:root"}})
	identity := func(role, externalID string) string {
		cfg := w.AWS()
		cfg.Credentials = stscreds.NewAssumeRoleProvider(sts.NewFromConfig(w.AWS()), role, func(o *stscreds.AssumeRoleOptions) { o.ExternalID = &externalID })
		out, err := sts.NewFromConfig(cfg).GetCallerIdentity(t.Context(), &sts.GetCallerIdentityInput{})
		if err != nil {
			return failure.AWSCode(err)
		}
		return *out.Account
	}
	got := []string{identity(member, "agreed"), identity(member, "guessed"), identity(stranger, "agreed"), identity(member+"2", "agreed")}
	if want := []string{"111111111111", "AccessDenied", "AccessDenied", "AccessDenied"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWhatAWSRefusesIsRefused(t *testing.T) {
	t.Parallel()
	w := sandboxtest.New(t, sandboxtest.NoSchedules)
	w.PutSecret("muster/inputs/gone", "value")
	w.CallAWS("secretsmanager", "secretsmanager.DeleteSecret", `{"SecretId": "muster/inputs/gone"}`)
	put := `"TableName": "` + w.Prefix + `", "Item": {"pk": {"S": "a"}, "sk": {"S": "b"}`
	machine := `"stateMachineArn": "arn:aws:states:us-east-1:000000000000:stateMachine:` + w.Prefix + `-argocd"`
	for _, c := range []struct{ service, operation, body, want string }{
		{"dynamodb", "PutItem", `{` + put + `, "big": {"S": "` + strings.Repeat("x", 400<<10) + `"}}}`, "maximum allowed size"},
		{"dynamodb", "PutItem", `{` + put + `}, "ConditionExpression": "attribute_exists(status)"}`, "reserved keyword"},
		{"dynamodb", "PutItem", `{` + put + `}, "ExpressionAttributeValues": {":v": {"S": "x"}}}`, "unused"},
		{"dynamodb", "TransactWriteItems", `{"TransactItems": [{"Put": {` + put + `}}}, {"Put": {` + put + `}}}]}`, "multiple operations"},
		{"states", "StartExecution", `{` + machine + `, "name": "a/b"}`, "InvalidName"},
		{"states", "StartExecution", `{` + machine + `, "input": "{"}`, "InvalidExecutionInput"},
		{"secretsmanager", "CreateSecret", `{"Name": "muster/inputs/gone", "SecretString": "x"}`, "scheduled for deletion"},
		{"secretsmanager", "GetSecretValue", `{"SecretId": "muster/inputs/gone"}`, "marked for deletion"},
		{"events", "PutEvents", `{"Entries": [{"Source": "s", "DetailType": "d", "Detail": "[]"}]}`, "MalformedDetail"},
		{"s3", "ListBuckets", `{}`, "does not serve s3"},
	} {
		if reply := w.TryAWS(c.service, "Service."+c.operation, c.body).Body.String(); !strings.Contains(reply, c.want) {
			t.Errorf("%s answered %.200s, want %q", c.operation, reply, c.want)
		}
	}
}

func TestAQueryComesInSmallPages(t *testing.T) {
	t.Parallel()
	w := sandboxtest.New(t, sandboxtest.NoSchedules, func(o *sandbox.Options) { o.PageSize = 2 })
	for _, key := range []string{"c", "b3", "b1", "a", "b2"} {
		w.CallAWS("dynamodb", "DynamoDB_20120810.PutItem", `{"TableName": "`+w.Prefix+`", "Item": {"pk": {"S": "p"}, "sk": {"S": "`+key+`"}}}`)
	}
	// The first is answered from the sorted copy, and the second by kumo.
	for _, forward := range []*bool{nil, new(true)} {
		var got []string
		for pages := dynamodb.NewQueryPaginator(dynamodb.NewFromConfig(w.AWS()), &dynamodb.QueryInput{
			TableName: &w.Prefix, ScanIndexForward: forward, KeyConditionExpression: new("pk = :p AND begins_with(sk, :b)"),
			ExpressionAttributeValues: map[string]types.AttributeValue{":p": &types.AttributeValueMemberS{Value: "p"}, ":b": &types.AttributeValueMemberS{Value: "b"}},
		}); pages.HasMorePages(); got = append(got, "|") {
			page, err := pages.NextPage(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			for _, item := range page.Items {
				got = append(got, item["sk"].(*types.AttributeValueMemberS).Value)
			}
		}
		if want := "b1 b2 | b3 |"; strings.Join(got, " ") != want {
			t.Errorf("pages = %v, want %s", got, want)
		}
	}
}

func TestAMessageThatKeepsFailingReachesTheDeadLetterQueue(t *testing.T) {
	t.Parallel()
	w := sandboxtest.New(t, sandboxtest.NoSchedules)
	w.CallAWS("sqs", "AmazonSQS.SendMessage", map[string]string{"QueueUrl": w.QueueURL("requests"), "MessageBody": "no event"})
	w.Settle()
	if dead := w.TryAWS("sqs", "AmazonSQS.ReceiveMessage", map[string]string{"QueueUrl": w.QueueURL("requests-dead")}).Body.String(); !strings.Contains(dead, "no event") {
		t.Errorf("the dead-letter queue has %s", dead)
	}
}

func TestACrashedFunctionMakesNoFurtherCall(t *testing.T) {
	t.Parallel()
	w := sandboxtest.New(t, sandboxtest.NoSchedules)
	w.Faults.On("dynamodb", "*").CrashAfter()
	_, err := w.Sandbox.Invoke("janitor", []byte("{}"))
	if calls := w.Faults.On("*", "*").Count(); calls != 1 || err == nil || !strings.Contains(err.Error(), "Runtime.ExitError") {
		t.Errorf("got %d calls and %v, want one call and an exit", calls, err)
	}
}

func TestAFunctionIsHeldToItsMemory(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells a process's peak memory")
	}
	t.Parallel()
	w := sandboxtest.New(t, inProcesses, sandboxtest.NoSchedules, func(o *sandbox.Options) { o.FunctionEnv = map[string]string{lambda.EnvMemory: "2"} })
	if _, err := w.Sandbox.Invoke("janitor", []byte("{}")); err == nil || !strings.Contains(err.Error(), "Runtime.OutOfMemory") {
		t.Errorf("a function with 2 MB gave %v", err)
	}
}
