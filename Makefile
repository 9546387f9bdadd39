# go-nvml wraps functions that NVIDIA's header marks as deprecated, and would warn of each.
export CGO_CFLAGS ?= -O2 -Wno-deprecated-declarations

.PHONY: build test lint bench

build:
	go build -o ddptop .

test:
	go test ./...

lint:
	go vet ./...
	CGO_ENABLED=0 go vet ./...
	golangci-lint run

# One package at a time, so that they do not disturb each other's figures.
bench:
	go test -p 1 -run '^$$' -bench . -benchmem ./...
