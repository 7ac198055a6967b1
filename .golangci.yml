version: "2"
run:
  timeout: 15m
  build-tags: [long, cluster, picture]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - forbidigo
    - gocritic
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    # Imports point one way. Each layer is denied all of internal/, and then allowed what lies below it.
    depguard:
      rules:
        engine:
          list-mode: strict
          files: ["**/internal/release/*.go", "!$test"]
          allow: [cmp$, slices$, time$]
        base:
          list-mode: lax
          files: ["**/internal/{authz,confine,manifest,notfound,ownership,podstatus,timers,versioned}/*.go", "!$test"]
          deny: &internal
            - pkg: github.com/slipway-dev/slipway/internal
              desc: see docs/architecture.md for the direction of imports
        workload:
          list-mode: lax
          files: ["**/internal/workload/**", "!$test"]
          deny: *internal
          allow:
            - github.com/slipway-dev/slipway/internal/ownership
            - github.com/slipway-dev/slipway/internal/podstatus
            - github.com/slipway-dev/slipway/internal/release
            - github.com/slipway-dev/slipway/internal/versioned
        traffic:
          list-mode: lax
          files: ["**/internal/traffic/**", "!$test"]
          deny: *internal
          allow:
            - github.com/slipway-dev/slipway/internal/confine
            - github.com/slipway-dev/slipway/internal/notfound
            - github.com/slipway-dev/slipway/internal/ownership
            - github.com/slipway-dev/slipway/internal/podstatus
            - github.com/slipway-dev/slipway/internal/release
            - github.com/slipway-dev/slipway/internal/traffic
            - github.com/slipway-dev/slipway/internal/versioned
        gate:
          list-mode: lax
          files: ["**/internal/gate/**", "!$test"]
          deny: *internal
          allow:
            - github.com/slipway-dev/slipway/internal/authz
            - github.com/slipway-dev/slipway/internal/gate
            - github.com/slipway-dev/slipway/internal/release
        rollout:
          list-mode: lax
          files: ["**/internal/rollout/**", "!$test"]
          deny: *internal
          allow:
            - github.com/slipway-dev/slipway/internal/authz
            - github.com/slipway-dev/slipway/internal/gate
            - github.com/slipway-dev/slipway/internal/notfound
            - github.com/slipway-dev/slipway/internal/ownership
            - github.com/slipway-dev/slipway/internal/release
            - github.com/slipway-dev/slipway/internal/timers
            - github.com/slipway-dev/slipway/internal/traffic
            - github.com/slipway-dev/slipway/internal/versioned
            - github.com/slipway-dev/slipway/internal/workload
        budget:
          list-mode: lax
          files: ["**/internal/budget/**", "!$test"]
          deny: *internal
          allow:
            - github.com/slipway-dev/slipway/internal/notfound
        application:
          list-mode: lax
          files: ["**/internal/application/**", "!$test"]
          deny: *internal
          allow:
            - github.com/slipway-dev/slipway/internal/application
            - github.com/slipway-dev/slipway/internal/authz
            - github.com/slipway-dev/slipway/internal/confine
            - github.com/slipway-dev/slipway/internal/gate
            - github.com/slipway-dev/slipway/internal/notfound
            - github.com/slipway-dev/slipway/internal/release
            - github.com/slipway-dev/slipway/internal/timers
            - github.com/slipway-dev/slipway/internal/workload
        upgrade:
          list-mode: lax
          files: ["**/internal/upgrade/**", "!$test"]
          deny: *internal
          allow:
            - github.com/slipway-dev/slipway/internal/authz
            - github.com/slipway-dev/slipway/internal/manifest
            - github.com/slipway-dev/slipway/internal/notfound
            - github.com/slipway-dev/slipway/internal/upgrade
    errcheck:
      # These close files that were only read or handed to a child, or print to a person or a buffer.
      exclude-functions:
        - (*os.File).Close
        - (io.Closer).Close
        - (net.Listener).Close
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^testing\.\w+\.Skip(f|Now)?$
          msg: use testenv.Missing, which fails when SLIPWAY_REQUIRE_TOOLS is set
    exhaustive:
      default-signifies-exhaustive: true
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/slipway-dev/slipway]
