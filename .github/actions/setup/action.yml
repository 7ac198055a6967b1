name: Set up
description: Installs Go and micromamba, and lets the tests create network namespaces.
runs:
  using: composite
  steps:
    - uses: actions/setup-go@v6
      with:
        go-version-file: go.mod
    - uses: mamba-org/setup-micromamba@v2
      with:
        init-shell: none
    - name: Allow unprivileged user namespaces, which test/install and Chromium need
      shell: bash
      run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
