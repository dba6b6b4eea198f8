version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocritic, misspell, nilerr, revive, unconvert, unparam, usestdlibvars, wastedassign]
  exclusions:
    presets: [std-error-handling]
    # Exceptions stand here, and not in nolint comments. All clones share golangci-lint's cache, and it looks for
    # such a comment in the clone that it linted first, which may be gone.
    rules:
      # These treat some errors as results, such as a pod's refusal. A comment at each such return says why.
      - linters: [nilerr]
        path: internal/(cli/explain|cli/files/kustomize|cli/preview/preview|cluster/owners)\.go
      # kustomize still reads the deprecated field.
      - linters: [staticcheck]
        text: 'k\.Bases is deprecated'
      # The types of a disk's size differ by platform.
      - linters: [unconvert]
        path: internal/usage/store/sqlite\.go
formatters:
  enable: [gofmt, goimports, golines]
  settings:
    # golines never splits a string, so a long message stays whole.
    golines:
      max-len: 120
      tab-len: 4
      reformat-tags: false
      shorten-comments: true
    goimports:
      local-prefixes: [github.com/podtailor/podtailor]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
