version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    depguard:
      rules:
        only-gpu-reads-nvml:
          files: ["$all", "!**/gpu/*.go"]
          deny:
            - pkg: github.com/NVIDIA/go-nvml
              desc: only gpu/ may call NVML, where each symbol is guarded
        # Data flows one way. Each rule lists all that a folder may import of ddptop; docs/architecture.md has the picture.
        model:
          files: ["**/internal/model/**", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/ddptop/ddptop/internal/model]
        text:
          files: ["**/internal/text/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/ddptop/ddptop/internal/model
            - github.com/ddptop/ddptop/internal/text
          deny: &ddptop [{pkg: github.com/ddptop/ddptop, desc: data flows one way}]
        pytorch:
          files: ["**/internal/pytorch/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/ddptop/ddptop/internal/model
            - github.com/ddptop/ddptop/internal/text
            - github.com/ddptop/ddptop/internal/pytorch
          deny: *ddptop
        gpu:
          files: ["${base-path}/gpu/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/ddptop/ddptop/internal/model
            - github.com/ddptop/ddptop/internal/text
            - github.com/ddptop/ddptop/internal/crash
          deny: *ddptop
        linux:
          files: ["**/internal/linux/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/ddptop/ddptop/internal/model
            - github.com/ddptop/ddptop/internal/text
            - github.com/ddptop/ddptop/internal/pytorch
            - github.com/ddptop/ddptop/internal/linux
            - github.com/ddptop/ddptop/internal/crash
          deny: *ddptop
        group:
          files: ["**/ddp/internal/group/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/ddptop/ddptop/internal/model
            - github.com/ddptop/ddptop/internal/pytorch
            - github.com/ddptop/ddptop/ddp/internal/threshold
          deny: *ddptop
        track:
          files: ["**/ddp/internal/track/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/ddptop/ddptop/internal/model
            - github.com/ddptop/ddptop/internal/text
            - github.com/ddptop/ddptop/internal/pytorch
            - github.com/ddptop/ddptop/ddp/internal/group
            - github.com/ddptop/ddptop/ddp/internal/threshold
          deny: *ddptop
        detect:
          files: ["**/ddp/internal/detect/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/ddptop/ddptop/internal/model
            - github.com/ddptop/ddptop/internal/text
            - github.com/ddptop/ddptop/ddp/internal/threshold
          deny: *ddptop
        ddp:
          files: ["${base-path}/ddp/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/ddptop/ddptop/internal/model
            - github.com/ddptop/ddptop/internal/text
            - github.com/ddptop/ddptop/internal/pytorch
            - github.com/ddptop/ddptop/ddp/internal
            - github.com/ddptop/ddptop/internal/crash
          deny: *ddptop
        history:
          files: ["**/internal/history/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/ddptop/ddptop/internal/model
            - github.com/ddptop/ddptop/internal/text
            - github.com/ddptop/ddptop/internal/pytorch
            - github.com/ddptop/ddptop/internal/history
            - github.com/ddptop/ddptop/internal/crash
          deny: *ddptop
        source:
          files: ["**/internal/source/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/ddptop/ddptop/internal/model
            - github.com/ddptop/ddptop/internal/text
            - github.com/ddptop/ddptop/internal/pytorch
            - github.com/ddptop/ddptop/internal/linux
            - github.com/ddptop/ddptop/internal/history/recording
            - github.com/ddptop/ddptop/internal/source
            - github.com/ddptop/ddptop/internal/crash
          deny: *ddptop
        output:
          files: ["**/internal/output/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/ddptop/ddptop/internal/model
            - github.com/ddptop/ddptop/internal/text
            - github.com/ddptop/ddptop/internal/output
            - github.com/ddptop/ddptop/internal/crash
          deny: *ddptop
        ui:
          files: ["${base-path}/ui/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/ddptop/ddptop/internal/model
            - github.com/ddptop/ddptop/internal/text
            - github.com/ddptop/ddptop/internal/linux/stop
            - github.com/ddptop/ddptop/ui/internal
            - github.com/ddptop/ddptop/internal/crash
          deny: *ddptop
        monitor:
          files: ["**/internal/monitor/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/ddptop/ddptop/internal/model
            - github.com/ddptop/ddptop/internal/source$
            - github.com/ddptop/ddptop/ddp$
            - github.com/ddptop/ddptop/internal/crash
          deny: *ddptop
    errcheck:
      exclude-functions:
        - (*os.File).Close # a file that was written should still check it
    misspell:
      locale: UK
      # Names in code follow NVML, the standard library and the JSON contract, which spell the US way.
      mode: restricted
      ignore-rules: [humanize, sanitize] # names of packages
    nolintlint:
      require-explanation: true
      require-specific: true

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
