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
