name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - name: Install tmux and zstd
        run: sudo apt-get update -q && sudo apt-get install -qy tmux zstd
      # As in the README, a test that needs root or a missing program is skipped. CI=true would fail it.
      - name: Test
        run: CI=false make test RACE=1

  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - name: Install the golangci-lint that .ci/run names
        run: go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(sed -n 's/^lint_version=//p' .ci/run)"
      - name: Lint
        run: make lint
