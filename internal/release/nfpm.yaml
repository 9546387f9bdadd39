# Paths are relative to the unpacked tarball. No package installs a link named nvidia-smi.
name: ddptop
arch: ${ARCH}
version: ${VERSION}
maintainer: The ddptop authors
description: Terminal monitor for PyTorch DDP jobs on NVIDIA GPUs
license: Apache-2.0
section: utils
overrides:
  deb:
    depends: [libc6 (>= 2.17)]
  rpm:
    depends: [glibc >= 2.17]
contents:
  - {src: ddptop, dst: /usr/bin/ddptop}
  - {src: man/*.1, dst: /usr/share/man/man1/}
  - {src: completions/ddptop.bash, dst: /usr/share/bash-completion/completions/ddptop}
  - {src: completions/_ddptop, dst: /usr/share/zsh/vendor-completions/_ddptop, packager: deb}
  - {src: completions/_ddptop, dst: /usr/share/zsh/site-functions/_ddptop, packager: rpm}
  - {src: completions/ddptop.fish, dst: /usr/share/fish/vendor_completions.d/ddptop.fish}
  - {src: LICENSE, dst: /usr/share/doc/ddptop/LICENSE}
  - {src: README.md, dst: /usr/share/doc/ddptop/README.md}
  - {src: docs, dst: /usr/share/doc/ddptop/docs, type: tree}
  - {src: licences, dst: /usr/share/doc/ddptop/licences, type: tree}
