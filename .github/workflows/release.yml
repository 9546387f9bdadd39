name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      VERSION: ${{ github.ref_name }} # one commit may have several tags
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Install tmux
        run: sudo apt-get update -q && sudo apt-get install -qy tmux
      - name: Build the release, install it and try it
        run: .ci/check-release
      - uses: actions/upload-artifact@v4
        with:
          name: ddptop-${{ github.ref_name }}
          path: dist/
          if-no-files-found: error
