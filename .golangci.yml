version: "2"
linters:
  default: standard
  enable:
  - bodyclose
  - copyloopvar
  - errorlint
  - gocritic
  - intrange
  - misspell
  - noctx
  - nolintlint
  - revive
  - unconvert
  - unparam
  - usetesting
  settings:
    staticcheck:
      # The defaults, less QF1008: naming an embedded field often says which part is meant.
      checks: [all, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022, -QF1008]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/reconcile/reconcile]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
