# Tools are installed into bin/ at these versions, outside the module, so that they add nothing to its dependencies.
CONTROLLER_GEN := bin/controller-gen-v0.23.0
GOLANGCI_LINT  := bin/golangci-lint-v2.15.0

# Everything is built as it ships. Without cgo a test links in half the time, and with -trimpath all checkouts share one build cache.
export CGO_ENABLED := 0
export GOFLAGS     := $(filter-out -trimpath,$(shell go env GOFLAGS)) -trimpath

# make lint runs vet. Set TESTFLAGS for more flags, such as -json or -run, and SEED for other random choices.
export SLIPWAY_SEED := $(or $(SEED),$(SLIPWAY_SEED))
# The tests named TestReference... need files that are not in this repository: see CONTRIBUTING.md.
GO_TEST = go test -vet=off -count=1 $(if $(SLIPWAY_REFERENCE_DIR),,-skip ^TestReference) $(TESTFLAGS)

.PHONY: build image push test test-all test-released test-load test-race test-version-sensitive test-cluster faults bench lint generate check-generated demo

build:
	go build ./...
	go build -o bin/slipway ./cmd/slipway

# The image needs no container engine. ARCH is the nodes' architecture; push takes several, with commas between them.
IMAGE ?= slipway:$(shell sed -n 's/^appVersion: //p' charts/slipway/Chart.yaml)
ARCH  ?= $(shell go env GOARCH)

image:
	go run ./hack/image -tag '$(IMAGE)' -arch '$(ARCH)' -version '$(VERSION)' -archive dist/slipway.tar

push:
	go run ./hack/image -tag '$(IMAGE)' -arch '$(ARCH)' -version '$(VERSION)' -push

# The timeout leaves room for the first run, which builds a control plane.
# The unit tests run beside the longest package, and then the others follow, longest first, so that no core waits at the end.
# The fault tests run alone, since they judge the order of events.
test:
	$(GO_TEST) -timeout 40m -p 2 ./test/e2e ./internal/... ./test/install ./test/application ./test/script ./test/upgrade \
		$$(go list ./... | grep -v /test/faults)
	$(GO_TEST) ./test/faults

# One package at a time, since the tests under load and the storms need the cores to themselves.
test-all:
	$(GO_TEST) -tags long -timeout 2h -p 1 ./...

test-released:
	$(GO_TEST) -tags long -run Released ./test/install

test-load:
	$(GO_TEST) -tags long -run 'TestNoRequestFails/of_4|TestNoRequestFails/control' ./test/e2e

test-race:
	CGO_ENABLED=1 $(GO_TEST) -race -exec 'env -u GOGC' -run TestEachWrite ./test/faults

# These lean on what differs between versions of Kubernetes: admission, CEL, field ownership and the native controllers.
VERSION_SENSITIVE := NativeKinds|KindOfWrite|Apply|Invalid|V1alpha1|ManagerDown|AbortAndRetry|IsScaled|BudgetGuards|EveryEnding|NativeController|HeldAsSoon

test-version-sensitive:
	$(GO_TEST) -timeout 20m -run '$(VERSION_SENSITIVE)' ./test/e2e
	$(GO_TEST) -tags long -run 'RealDrain|DemoOnce|NativeKinds/deployment-' ./test/e2e

# It needs KUBECONFIG, LOAD_IMAGE, POWER_OFF and POWER_ON: see CONTRIBUTING.md.
test-cluster:
	$(GO_TEST) -tags cluster -timeout 1h -v ./test/cluster

FUZZTIME := 30s

faults:
	$(GO_TEST) -tags long -timeout 0 -v ./test/faults -all -seeds 200
	$(GO_TEST) -tags long -timeout 0 -v -run TestEachWrite ./test/upgrade -all
	grep -ro --include='*_test.go' '^func Fuzz[A-Za-z]*' api internal | while IFS=' ' read -r file name; do \
		go test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) ./$${file%/*} || exit; done

RELEASES := 100

bench:
	go test -timeout 40m -v -run '^$$' -bench Release -benchtime 20x ./test/bench
	go test -timeout 40m -v -run '^$$' -bench Rollback -benchtime 10x ./test/bench
	go test -timeout 0 -v -run '^$$' -bench 'Fleet|Unrelated' -benchtime 1x ./test/bench -releases $(RELEASES)
	go test -timeout 40m -v -run '^$$' -bench Admission -benchtime 300x ./test/bench
	go test -timeout 40m -v -run '^$$' -bench Storm -benchtime 3x ./test/bench
	go test -timeout 40m -v -run '^$$' -bench Application -benchtime 9x ./test/bench
	go test -run '^$$' -bench Render ./internal/controller/application/render

lint: $(GOLANGCI_LINT)
	go vet -tags long,cluster,picture ./...
	$(GOLANGCI_LINT) run ./...

generate: $(CONTROLLER_GEN)
	$(CONTROLLER_GEN) object crd paths=./api/... output:crd:dir=api/crds
	go test ./internal/cli -run TestTheReferenceIsCurrent -update

check-generated: $(CONTROLLER_GEN)
	go mod tidy -diff
	@before=$$(find api docs/reference -type f | sort | xargs cksum); $(MAKE) -s generate; \
	[ "$$before" = "$$(find api docs/reference -type f | sort | xargs cksum)" ] || { echo "generated files were out of date: commit what 'make generate' wrote"; exit 1; }

demo:
	go run ./cmd/slipway demo

$(CONTROLLER_GEN):
	GOBIN=$(CURDIR)/bin go install sigs.k8s.io/controller-tools/cmd/controller-gen@$(@:bin/controller-gen-%=%)
	mv bin/controller-gen $@

$(GOLANGCI_LINT):
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(@:bin/golangci-lint-%=%)
	mv bin/golangci-lint $@
