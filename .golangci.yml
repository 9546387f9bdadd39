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
    errcheck:
      exclude-functions:
        - (*os.File).Close # a file that was written should still check it
    misspell:
      locale: UK
      # Names in code follow NVML, the standard library and the JSON contract, which spell the US way.
      mode: restricted
    nolintlint:
      require-explanation: true
      require-specific: true

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
