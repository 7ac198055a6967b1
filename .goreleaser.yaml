version: 2
project_name: slipway
release:
  prerelease: auto
  header: CHANGELOG.md, in each archive, has the steps that an upgrade needs.
builds:
  - main: ./cmd/slipway
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/slipway-dev/slipway/internal/manager.released=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
archives:
  - files: [LICENSE, README.md, CHANGELOG.md, docs, examples, charts/slipway, helm-plugin]
    format_overrides:
      - {goos: windows, formats: [zip]}
checksum:
  name_template: checksums.txt
