package core_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/muster/muster/events"
	"github.com/muster/muster/scripts/internal/sandbox/awsapi"
	"github.com/muster/muster/scripts/internal/sandbox/faults"
	"github.com/muster/muster/scripts/internal/sandbox/sandboxtest"
	"github.com/muster/muster/scripts/internal/sandbox/template"
	"github.com/muster/muster/scripts/internal/sim/argocd"
	"github.com/muster/muster/shared/catalog"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/engine"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
	"github.com/muster/muster/shared/store"
)

func newTableWorld(t *testing.T) (world, suite) {
	w := newWorld(t, sandboxtest.NoSchedules)
	return w, suite{t, w.Store}
}

func recordAt(address resource.Address, phase state.Status) *state.Record {
	r := record(address.Kind(), address.Name())
	r.Result.Phase = phase
	return r
}

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }
func number(n int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: fmt.Sprint(n)}
}

// writeFormat1 writes a record that is at rest as the last release of that format did, over the version that it read.
func (w world) writeFormat1(as aws.Config, r *state.Record, read int64) error {
	body := encode.JSON(struct {
		state.Desired
		state.Observed
		Remote state.Remote `json:"remote"`
		Status state.Status `json:"status"`
	}{r.Desired, r.Observed, r.Remote, r.Status()})
	writer := text(fmt.Sprintf("%p", &body))
	in := &dynamodb.PutItemInput{
		TableName: &w.Prefix, ConditionExpression: new("attribute_not_exists(pk) OR writer = :writer"),
		ExpressionAttributeValues: map[string]types.AttributeValue{":writer": writer},
		Item: map[string]types.AttributeValue{
			"pk": text(store.Format1Partition), "sk": text(string(r.Address())), "format": number(1), "body": text(string(body)), "version": number(read + 1), "writer": writer,
		},
	}
	if read > 0 {
		in.ConditionExpression, in.ExpressionAttributeValues[":version"] = new("version = :version OR writer = :writer"), number(read)
	}
	_, err := dynamodb.NewFromConfig(as).PutItem(w.t.Context(), in)
	return err
}

// itemsOf names an address's items by their sort: resource, spec, deleted, format 1 or fence.
func (w world) itemsOf(address resource.Address) (sorts []string) {
	for _, item := range w.Table.Items(w.Prefix) {
		switch sort, _, _ := strings.Cut(item.Text("pk"), "#"); {
		case item.Text("sk") == string(address)+"#spec":
			sorts = append(sorts, "spec")
		case item.Text("sk") != string(address):
		case item.Text("pk") == store.Format1Partition && item.Text("body") == "":
			sorts = append(sorts, "fence")
		case item.Text("pk") == store.Format1Partition:
			sorts = append(sorts, "format 1")
		case sort == "resource", sort == "deleted":
			sorts = append(sorts, sort)
		}
	}
	slices.Sort(sorts)
	return sorts
}

// downgrade leaves an address as if only the last release had known it.
func (w world) downgrade(s suite, address resource.Address) {
	r := w.Record(address)
	for _, item := range w.Table.Items(w.Prefix) {
		if item.Text("sk") == string(address) {
			w.CallAWS("dynamodb", string(awsapi.DynamoDB)+".DeleteItem", awsapi.Object{"TableName": w.Prefix, "Key": awsapi.Object{"pk": item["pk"], "sk": item["sk"]}})
		}
	}
	s.must(w.writeFormat1(w.AWS(), r, 0))
}

// page lists up to most addresses, or all if that is zero.
func (s suite) page(scan engine.Scan, most int) (addresses []resource.Address) {
	for r, err := range s.table.Scan(s.Context(), scan) {
		s.must(err)
		if addresses = append(addresses, r.Address()); len(addresses) == most {
			break
		}
	}
	return addresses
}

var largeSpec = []byte(`{"notes":"` + strings.Repeat("x", 5<<10) + `"}`)

// mixFormats fills several systems with every sort of item, and gives the live addresses in order.
func (w world) mixFormats(s suite) (live []resource.Address) {
	for _, kind := range []string{"argocd.Cluster", "eks.Enrollment", "rancher.Project", "rancher.ProjectRoleTemplateBinding"} {
		// Names that start with one another sort next to each other's specs.
		for i, name := range []string{"a", "a-b", "a.b", "a0", "aa", "b", "b-1", "c", "d", "e", "f", "g"} {
			r := recordAt(resource.AddressOf(kind, name), state.Ready)
			if i%4 == 3 {
				r.Result.Phase = state.Deleted
			} else if live = append(live, r.Address()); i%5 == 0 {
				r.Document.Spec = largeSpec
			}
			if i%3 == 0 {
				s.must(s.table.Write(s.Context(), nil, r))
				continue
			}
			if s.must(w.writeFormat1(w.AWS(), r, 0)); i%3 == 2 {
				old := w.Record(r.Address())
				s.must(s.table.Write(s.Context(), old, new(*old)))
			}
		}
	}
	slices.Sort(live)
	return live
}

func TestListsOverBothFormatsGiveEachLiveAddressOnceAndInOrder(t *testing.T) {
	w, s := newTableWorld(t)
	live := w.mixFormats(s)
	for _, prefix := range []string{"", "r", "rancher.", "rancher.Project", "rancher.Project/", "argocd.Cluster/a", "cloudhsm."} {
		want := slices.DeleteFunc(slices.Clone(live), func(a resource.Address) bool { return !strings.HasPrefix(string(a), prefix) })
		var got []resource.Address
		for scan := (engine.Scan{Prefix: prefix}); len(got) <= len(live); scan.After = got[len(got)-1] {
			page := s.page(scan, 4)
			if got = append(got, page...); len(page) == 0 {
				break
			}
		}
		if whole := s.page(engine.Scan{Prefix: prefix}, 0); !slices.Equal(got, want) || !slices.Equal(whole, want) {
			t.Errorf("under %q, pages give\n%s\nand one list\n%s\nwant\n%s", prefix, got, whole, want)
		}
	}
	// The address to go on after may be gone, or lie outside the prefix.
	same(s, []resource.Address{"argocd.Cluster/aa"}, s.page(engine.Scan{After: "argocd.Cluster/a0"}, 1), nil)
	same(s, []resource.Address{"eks.Enrollment/a"}, s.page(engine.Scan{Prefix: "eks.", After: "argocd.Cluster/z"}, 1), nil)
	same(s, nil, s.page(engine.Scan{Prefix: "eks.", After: "rancher.Project/a"}, 0), nil)
	same(s, nil, s.page(engine.Scan{Prefix: "argocd.Cluster/a", After: "argocd.Cluster/b"}, 0), nil)
	same(s, live, s.page(engine.Scan{Upgrade: true}, 0), nil)
}

func TestALimitedScanGoesOnPastTheFencesOfDeletedRecords(t *testing.T) {
	w, s := newTableWorld(t)
	live := w.mixFormats(s)
	for i := range 9 {
		if err := w.Store.Write(t.Context(), nil, recordAt(resource.AddressOf("argocd.Cluster", fmt.Sprint("a0", i)), state.Deleted)); err != nil {
			t.Fatal(err)
		}
	}
	for limit := 1; limit <= len(live)+1; limit++ {
		same(s, live[:min(limit, len(live))], s.page(engine.Scan{Limit: limit}, 0), nil)
	}
}

func TestAFormat1RecordOfAnUnknownSystemHidesNoOther(t *testing.T) {
	w, s := newTableWorld(t)
	for _, address := range []resource.Address{"acme.Thing/a", a, "other.Thing/a", "rancher.Project/a"} {
		s.must(w.writeFormat1(w.AWS(), recordAt(address, state.Ready), 0))
	}
	same(s, []resource.Address{a, "rancher.Project/a"}, s.page(engine.Scan{}, 0), nil)
}

func TestNoListReadsATombstone(t *testing.T) {
	w, s := newTableWorld(t)
	w.Apply(cluster("a", "dev") + cluster("b", "dev"))
	w.Await(a, state.Ready)
	w.Await(b, state.Ready)
	w.Delete(a)
	w.Await(a, state.Deleted)
	same(s, []string{"deleted", "fence"}, w.itemsOf(a), nil)

	w.Faults.Forget()
	watched := w.AWS()
	watched.HTTPClient = &http.Client{Transport: w.Faults.Transport("test", faults.Direct(w.Sandbox))}
	s.table = store.New(watched, w.Prefix, catalog.SystemNames())
	same(s, []resource.Address{b}, s.page(engine.Scan{}, 0), nil)
	w.want("resources checked", w.Sweep().Checked, 1)
	w.Janitor()
	if w.Faults.On("dynamodb", "Query").From("test").Containing("resource#argocd#").Count() == 0 {
		t.Fatal("the list's calls were not seen")
	}
	w.want("calls that name a partition of tombstones", w.Faults.On("dynamodb", "*").Containing("deleted#").Count(), 0)
}

func TestALargeSpecIsWrittenOnceForEachGeneration(t *testing.T) {
	w, s := newTableWorld(t)
	large := func(env string) string {
		return strings.Replace(cluster("a", env), "metadata: {", "metadata: {annotations: {notes: "+strings.Repeat("z", 20<<10)+"}, ", 1)
	}
	for _, step := range []struct {
		what, document string
		writes         int
		items          []string
	}{
		{"a create", large("dev"), 1, []string{"fence", "resource", "spec"}},
		{"the same again", large("dev"), 0, []string{"fence", "resource", "spec"}},
		{"an update", large("prod"), 1, []string{"fence", "resource", "spec"}},
		{"shrinking", cluster("a", "prod"), 0, []string{"fence", "resource"}},
		{"growing", large("stage"), 1, []string{"fence", "resource", "spec"}},
		{"a delete", "", 0, []string{"deleted", "fence"}},
		{"a second life", large("dev"), 1, []string{"fence", "resource", "spec"}},
	} {
		w.Faults.Forget()
		if step.document == "" {
			w.Delete(a)
			w.Await(a, state.Deleted)
		} else {
			w.Apply(step.document)
			same(s, string(w.Documents(step.document)[0].Spec), string(w.Await(a, state.Ready).Document.Spec), nil)
		}
		w.Sweep()
		w.want("writes of the spec in "+step.what, w.Faults.On("dynamodb", "*").Containing(strings.Repeat("z", 5<<10)).Count(), step.writes)
		same(s, step.items, w.itemsOf(a), nil)
	}
}

func TestALargeFormat1SpecMovesToItsOwnItem(t *testing.T) {
	w, s := newTableWorld(t)
	r := recordAt(a, state.Ready)
	r.Document.Spec = largeSpec
	s.must(w.writeFormat1(w.AWS(), r, 0))
	s.page(engine.Scan{Upgrade: true}, 0)
	same(s, []string{"fence", "resource", "spec"}, w.itemsOf(a), nil)
	same(s, string(largeSpec), string(w.Record(a).Document.Spec), nil)
}

func TestAFormat1WriterIsFencedOff(t *testing.T) {
	w, s := newTableWorld(t)
	s.must(w.writeFormat1(w.AWS(), recordAt(a, state.Ready), 0))
	stale := w.Record(a)
	s.must(w.writeFormat1(w.AWS(), recordAt(a, state.Ready), 1))
	for what, before := range map[string]*state.Record{"an upgrade of an older version": stale, "a create": nil} {
		if err := s.table.Write(s.Context(), before, recordAt(a, state.Ready)); !errors.Is(err, engine.ErrConflict) {
			t.Errorf("%s over a format 1 record: %v, want a conflict", what, err)
		}
	}
	s.must(s.table.Write(s.Context(), w.Record(a), recordAt(a, state.Ready)))
	s.must(s.table.Write(s.Context(), nil, recordAt(b, state.Ready)))
	for _, address := range []resource.Address{a, b} {
		for read := range int64(4) {
			if err := w.writeFormat1(w.AWS(), recordAt(address, state.Failed), read); failure.AWSCode(err) != "ConditionalCheckFailedException" {
				t.Errorf("a format 1 write over version %d of %s: %v, want its condition to fail", read, address, err)
			}
		}
		same(s, []string{"fence", "resource"}, w.itemsOf(address), nil)
	}
}

func TestAnItemOfALaterFormatFailsOnlyItsOwnAddress(t *testing.T) {
	w, s := newTableWorld(t)
	w.Apply(cluster("a", "dev") + cluster("b", "dev"))
	w.Await(a, state.Ready)
	w.Await(b, state.Ready)
	stored := func() (items []string) {
		for _, item := range w.Table.Items(w.Prefix) {
			if item.Text("sk") == string(a) && strings.HasPrefix(item.Text("pk"), "resource#") {
				items = append(items, string(encode.JSON(item)))
			}
		}
		return items
	}
	later := strings.Replace(stored()[0], `"format":{"N":"2"}`, `"format":{"N":"3"}`, 1)
	w.CallAWS("dynamodb", string(awsapi.DynamoDB)+".PutItem", `{"TableName":"`+w.Prefix+`","Item":`+later+`}`)

	w.wantText(w.Record(a).Message(), "format 3", "upgrade Muster")
	same(s, []resource.Address{a, b}, s.page(engine.Scan{}, 0), nil)
	same(s, []resource.Address{a}, w.Sweep().Unknown, nil)
	w.Apply(cluster("a", "prod") + cluster("b", "prod") + cluster("c", "prod"))
	w.wantText(w.AwaitOutcome(a, events.RequestRejected).Message, "format 3")
	w.Await(b, state.Ready)
	w.Await(c, state.Ready)
	w.wantEnv("a", "dev")
	w.wantEnv("b", "prod")
	same(s, []string{later}, stored(), nil)
}

func TestASystemsRolesWriteOnlyItsOwnRecords(t *testing.T) {
	w, s := newTableWorld(t)
	for _, function := range []string{"argocd-poll-state", "argocd-register", "argocd-sweep"} {
		functions := w.Stack().Functions
		role := functions[slices.IndexFunc(functions, func(f template.Function) bool { return f.FunctionName == w.Prefix+"-"+function })].Role
		as := w.AWS()
		as.Credentials = credentials.StaticCredentialsProvider{Value: w.IAM.Issue(role)}
		table := store.New(as, w.Prefix, nil)
		rewrite := func(address resource.Address, phase state.Status) error {
			return table.Write(t.Context(), w.Record(address), recordAt(address, phase))
		}
		own, theirs := resource.AddressOf("argocd.Cluster", function), resource.AddressOf("rancher.Project", function)
		s.must(w.writeFormat1(w.AWS(), recordAt(own, state.Ready), 0))
		s.must(w.writeFormat1(w.AWS(), recordAt(theirs+"-old", state.Ready), 0))
		s.must(w.Store.Write(t.Context(), nil, recordAt(theirs, state.Ready)))
		s.must(rewrite(own, state.Ready))

		for what, err := range map[string]error{
			"change another system's record":  rewrite(theirs, state.Failed),
			"delete another system's record":  rewrite(theirs, state.Deleted),
			"create another system's record":  rewrite(theirs+"-new", state.Ready),
			"upgrade another system's record": rewrite(theirs+"-old", state.Ready),
		} {
			if failure.AWSCode(err) != "AccessDeniedException" {
				t.Errorf("%s tried to %s: %v, want a refusal", function, what, err)
			}
		}
		w.TakeProblems()
	}
}

func TestASweepUpgradesIdleRecordsAndReportsTheirDrift(t *testing.T) {
	w, s := newTableWorld(t)
	w.Apply(cluster("a", "dev") + cluster("b", "dev") + cluster("c", "dev"))
	w.Settle()
	w.Delete(c)
	w.Await(c, state.Deleted)
	w.Settle()
	for _, address := range []resource.Address{a, b, c} {
		w.downgrade(s, address)
		same(s, []string{"format 1"}, w.itemsOf(address), nil)
	}
	w.ArgoCD.Edit(server("a"), func(c *argocd.Cluster) { c.Labels["env"] = "by-hand" })

	report := w.Sweep()
	w.want("resources checked", report.Checked, 2)
	same(s, []resource.Address{a}, report.Drifted, nil)
	w.Await(a, state.Drifted)
	w.Await(b, state.Ready)
	same(s, [][]string{{"fence", "resource"}, {"fence", "resource"}, {"deleted", "fence"}}, [][]string{w.itemsOf(a), w.itemsOf(b), w.itemsOf(c)}, nil)
}
