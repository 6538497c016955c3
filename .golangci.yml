version: "2"
run:
  timeout: 20m
linters:
  default: standard
  enable:
    - errorlint
    - funlen
    - lll
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
  settings:
    funlen:
      lines: 80
      statements: -1
    lll:
      line-length: 120
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # A file that is written is closed where its error can be returned.
      - linters: [errcheck]
        source: '^\s*defer (\S+\.Close|os\.RemoveAll)\('
      # A table of test cases reads best with one case a line.
      - linters: [lll]
        path: _test\.go
      # A struct tag cannot be folded.
      - linters: [lll]
        source: '`\w+:".*"`$'
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
