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
    - lll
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
    # Imports point one way. Each rule denies all of internal/, and then allows the packages of the lower layers.
    depguard:
      rules:
        engine:
          list-mode: strict
          files: ["**/internal/release/*.go", "!$test"]
          allow: [cmp$, slices$, time$]
        base:
          list-mode: lax
          files:
            - "**/internal/{authz,events,fieldowner,httpclient,manifest,notfound,podstatus}/*.go"
            - "**/internal/{subprocess,taskrunner,timers,truncate,versioned}/*.go"
            - "!$test"
          deny: &internal
            - pkg: github.com/slipway-dev/slipway/internal
              desc: see docs/architecture.md for the direction of imports
          allow:
            - github.com/slipway-dev/slipway/internal/truncate
        workload:
          list-mode: lax
          files: ["**/internal/workload/**", "!$test"]
          deny: *internal
          allow:
            - github.com/slipway-dev/slipway/internal/fieldowner
            - github.com/slipway-dev/slipway/internal/podstatus
            - github.com/slipway-dev/slipway/internal/release
            - github.com/slipway-dev/slipway/internal/truncate
            - github.com/slipway-dev/slipway/internal/versioned
            - github.com/slipway-dev/slipway/internal/workload
        traffic:
          list-mode: lax
          files: ["**/internal/traffic/**", "!$test"]
          deny: *internal
          allow:
            - github.com/slipway-dev/slipway/internal/authz
            - github.com/slipway-dev/slipway/internal/fieldowner
            - github.com/slipway-dev/slipway/internal/notfound
            - github.com/slipway-dev/slipway/internal/podstatus
            - github.com/slipway-dev/slipway/internal/release
            - github.com/slipway-dev/slipway/internal/subprocess
            - github.com/slipway-dev/slipway/internal/traffic
            - github.com/slipway-dev/slipway/internal/truncate
            - github.com/slipway-dev/slipway/internal/versioned
        analysis:
          list-mode: lax
          files: ["**/internal/analysis/**", "!$test"]
          deny: *internal
          allow:
            - github.com/slipway-dev/slipway/internal/analysis
            - github.com/slipway-dev/slipway/internal/authz
            - github.com/slipway-dev/slipway/internal/httpclient
            - github.com/slipway-dev/slipway/internal/release
            - github.com/slipway-dev/slipway/internal/taskrunner
            - github.com/slipway-dev/slipway/internal/truncate
        podconfig:
          list-mode: lax
          files: ["**/internal/podconfig/**", "!$test"]
          deny: *internal
          allow:
            - github.com/slipway-dev/slipway/internal/fieldowner
            - github.com/slipway-dev/slipway/internal/workload
        orphan:
          list-mode: lax
          files: ["**/internal/controller/orphan/**", "!$test"]
          deny: *internal
          allow:
            - github.com/slipway-dev/slipway/internal/events
            - github.com/slipway-dev/slipway/internal/podconfig
            - github.com/slipway-dev/slipway/internal/release
            - github.com/slipway-dev/slipway/internal/workload
        rollouts:
          list-mode: lax
          files: ["**/internal/{rolloutapi,controller/rollout,controller/trafficrouting}/**", "!$test"]
          deny: *internal
          allow:
            - github.com/slipway-dev/slipway/internal/analysis
            - github.com/slipway-dev/slipway/internal/authz
            - github.com/slipway-dev/slipway/internal/controller/orphan
            - github.com/slipway-dev/slipway/internal/controller/rollout
            - github.com/slipway-dev/slipway/internal/controller/trafficrouting
            - github.com/slipway-dev/slipway/internal/events
            - github.com/slipway-dev/slipway/internal/fieldowner
            - github.com/slipway-dev/slipway/internal/podconfig
            - github.com/slipway-dev/slipway/internal/release
            - github.com/slipway-dev/slipway/internal/rolloutapi
            - github.com/slipway-dev/slipway/internal/timers
            - github.com/slipway-dev/slipway/internal/traffic
            - github.com/slipway-dev/slipway/internal/versioned
            - github.com/slipway-dev/slipway/internal/workload
        rolloutctl:
          list-mode: lax
          files: ["**/internal/rolloutctl/**", "!$test"]
          deny: *internal
          allow:
            - github.com/slipway-dev/slipway/internal/podstatus
            - github.com/slipway-dev/slipway/internal/release
            - github.com/slipway-dev/slipway/internal/rolloutapi
            - github.com/slipway-dev/slipway/internal/timers
            - github.com/slipway-dev/slipway/internal/traffic
            - github.com/slipway-dev/slipway/internal/workload
        budgets:
          list-mode: lax
          files: ["**/internal/controller/budget/**", "!$test"]
          deny: *internal
          allow:
            - github.com/slipway-dev/slipway/internal/controller/budget
            - github.com/slipway-dev/slipway/internal/events
            - github.com/slipway-dev/slipway/internal/notfound
            - github.com/slipway-dev/slipway/internal/truncate
        applications:
          list-mode: lax
          files: ["**/internal/controller/application/**", "!$test"]
          deny: *internal
          allow:
            - github.com/slipway-dev/slipway/internal/analysis
            - github.com/slipway-dev/slipway/internal/authz
            - github.com/slipway-dev/slipway/internal/controller/application
            - github.com/slipway-dev/slipway/internal/controller/orphan
            - github.com/slipway-dev/slipway/internal/events
            - github.com/slipway-dev/slipway/internal/fieldowner
            - github.com/slipway-dev/slipway/internal/httpclient
            - github.com/slipway-dev/slipway/internal/notfound
            - github.com/slipway-dev/slipway/internal/release
            - github.com/slipway-dev/slipway/internal/subprocess
            - github.com/slipway-dev/slipway/internal/taskrunner
            - github.com/slipway-dev/slipway/internal/timers
            - github.com/slipway-dev/slipway/internal/truncate
            - github.com/slipway-dev/slipway/internal/workload
        upgrades:
          list-mode: lax
          files: ["**/internal/controller/upgrade/**", "!$test"]
          deny: *internal
          allow:
            - github.com/slipway-dev/slipway/internal/authz
            - github.com/slipway-dev/slipway/internal/controller/upgrade
            - github.com/slipway-dev/slipway/internal/events
            - github.com/slipway-dev/slipway/internal/manifest
            - github.com/slipway-dev/slipway/internal/notfound
            - github.com/slipway-dev/slipway/internal/truncate
    errcheck:
      # These functions close a file that was only read or passed to a child process, or print to a terminal or a buffer.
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
    lll:
      line-length: 140
      tab-width: 4
  exclusions:
    rules:
      # controller-gen reads each of its markers from a single line.
      - linters: [lll]
        source: '^\s*// \+kubebuilder:'
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/slipway-dev/slipway]
