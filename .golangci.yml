version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocritic, misspell, nilerr, revive, unconvert, unparam, usestdlibvars, wastedassign]
  exclusions:
    presets: [std-error-handling]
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
