export AWS_EC2_METADATA_DISABLED := true
export CDK_DISABLE_CLI_TELEMETRY := true
export JSII_SILENCE_WARNING_END_OF_LIFE_NODE_VERSION := 20

CDK ?= npx --yes aws-cdk@2
GOLANGCI_LINT ?= golangci-lint

# The race detector would only slow the CDK's synthesis. The largest suite gets it in make e2e.
LARGE := ./scripts/test/acceptance/cli
UNRACED := ./infra/... $(LARGE)
RACED = $(filter-out $(shell go list $(UNRACED) ./scripts/test/proof/...),$(shell go list ./...))
TEST := go test -vet=off -timeout 30m

.PHONY: build demo test test-raced test-unraced proof lint synth deploy smoke e2e bench dist snapshot generate

build:
	go build -o bin/muster ./scripts/muster

demo: build
	bin/muster demo

# Each test notes the IAM actions that it uses in SANDBOX_USES, and the last one
# fails on a grant that none used. The other settings only save time.
test:
	@export SANDBOX_USES=$$(mktemp -d) GOGC=400 GORACE=atexit_sleep_ms=0 && trap 'rm -rf "$$SANDBOX_USES"' EXIT && \
		$(MAKE) --no-print-directory -k -j2 test-raced test-unraced && $(TEST) -race ./scripts/test/proof/grants

test-raced:
	@$(TEST) -race $(RACED)

test-unraced:
	@$(TEST) $(UNRACED)

# These take minutes with the race detector, so make e2e runs them that way.
proof:
	GOGC=400 $(TEST) ./scripts/test/proof

lint:
	go vet -tags e2e ./...
	$(GOLANGCI_LINT) run ./...

synth:
	$(CDK) synth --quiet

deploy:
	$(CDK) deploy

smoke: build
	bin/muster smoke

e2e:
	go test -tags e2e -count=1 -p 1 -timeout 60m ./scripts/test/e2e/...
	go test -tags e2e -count=1 -timeout 60m ./infra -run Schemas
	go test -count=1 -timeout 60m ./scripts/test/proof -run 'AnyCall|NoSecretLeaks' -every-call
	go test -count=1 -timeout 60m -race ./scripts/test/proof $(LARGE)
	go test -count=1 ./scripts/test/acceptance/cloudhsm -contrary

bench:
	for b in scripts/bench/*/main.go; do go run ./$$(dirname $$b) || exit; done

dist:
	go run ./scripts/tools/dist

snapshot:
	go run ./infra/snapshot

generate: snapshot
	go generate ./...
