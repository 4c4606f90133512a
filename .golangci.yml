version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - copyloopvar
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
          arguments: [disable-stuttering-check]
        - name: package-comments
  exclusions:
    rules:
      # T(a*b) rounds the product, which stops the compiler from fusing it and so changing the bits.
      - linters: [unconvert]
        source: '\bT\('

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [github.com/halogo/halogo]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
