# go-nvml wraps functions that NVIDIA's header marks as deprecated, and would warn of each.
export CGO_CFLAGS ?= -O2 -Wno-deprecated-declarations

# A version's tag, or else the version that Go itself would give this commit.
export VERSION ?= $(shell git describe --tags --exact-match --match 'v[0-9]*' --match '[0-9]*.[0-9]*' 2>/dev/null || \
	TZ=UTC git log -1 --abbrev=12 --date=format-local:%Y%m%d%H%M%S --format=v0.0.0-%cd-%h 2>/dev/null)
export LDFLAGS_VERSION = -X github.com/ddptop/ddptop/internal/cli.version=$(VERSION)

PREFIX ?= $(HOME)/.local

.PHONY: build run demo install test lint bench picture release version

build:
	go build -ldflags '$(LDFLAGS_VERSION)' -o ddptop .

run: build
	./ddptop

demo: build
	./ddptop demo

install: build
	mkdir -p $(PREFIX)/bin
	install -m 755 ddptop $(PREFIX)/bin/ddptop

# With RACE=1, the packages that start goroutines run under the race detector. It would only slow the others.
ALL_DIRS = $(patsubst $(CURDIR)%,.%/,$(realpath $(shell go list -e -f '{{.Dir}}' ./...)))
GO_FILES = $(wildcard $(addsuffix *.go,$(ALL_DIRS)))
RACE_DIRS = $(sort $(dir $(shell grep -lE '^\s*go |\.Go\b|deadline\.Within|sync\.' $(GO_FILES))))

# The timeout is for a busy machine: each wait in a test has a deadline of its own.
# go test tells of skipped tests only with -v, most of whose other lines are noise.
go_test = set -o pipefail; go test -v -timeout 60m $(1) | grep -Ev '^ *(=== |--- PASS|PASS$$|\? )'

# These drive real programs against the clock, so they run last, with the machine to themselves.
E2E_DIR = ./internal/e2e/
UNIT_DIRS = $(filter-out $(E2E_DIR),$(ALL_DIRS))

test: SHELL = bash
test:
ifdef RACE
	$(call go_test,$(filter-out $(RACE_DIRS),$(UNIT_DIRS)))
	$(call go_test,-race $(filter $(RACE_DIRS),$(UNIT_DIRS)))
	$(call go_test,-race $(E2E_DIR))
else
	$(call go_test,$(UNIT_DIRS))
	$(call go_test,$(E2E_DIR))
endif

lint:
	go vet ./...
	CGO_ENABLED=0 go vet ./...
	GOOS=darwin CGO_ENABLED=0 go build -o /dev/null .
	golangci-lint run

# One package at a time, so that they do not disturb each other's figures.
bench:
	go test -p 1 -timeout 0 -run '^$$' -bench . -benchmem ./...

picture:
	go test ./ui -run Picture -update

release:
	internal/release/build

version:
	@echo $(VERSION)
