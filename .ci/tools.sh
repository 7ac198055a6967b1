# shellcheck shell=bash
# Source this file to install the programs that the tests drive, and to put them on PATH. It needs Go and micromamba.
# From then on, a test that lacks something fails.

slipway_cache=${XDG_CACHE_HOME:-$HOME/.cache}/slipway

# conda_environment NAME PROGRAM PACKAGE...
conda_environment() {
  [ -x "$slipway_cache/$1/bin/$2" ] || micromamba create -q -y -p "$slipway_cache/$1" -c conda-forge "${@:3}"
}
debian_program() {
  command -v "$1" >/dev/null || { apt-get update -qq && apt-get install -y -qq "$1"; }
}

debian_program make
debian_program chromium
conda_environment clients helm 'kubernetes-helm>=4' kubernetes-client
conda_environment routers prometheus traefik=3.7 prometheus
conda_environment actionlint actionlint actionlint shellcheck
conda_environment kubernetes-1.30 kube-apiserver kubernetes-server=1.30 etcd
conda_environment kubernetes-1.34 kube-apiserver kubernetes-server=1.34 etcd

export PATH=$slipway_cache/clients/bin:$slipway_cache/routers/bin:$slipway_cache/actionlint/bin:$PATH
# Without it the sandbox builds a control plane, which adds 10 minutes to a cold run.
export KUBEBUILDER_ASSETS=$slipway_cache/kubernetes-1.34/bin
export SLIPWAY_REQUIRE_TOOLS=1

if [ -z "${SLIPWAY_REFERENCE_DIR:-}" ] && [ -d ../shared/reference ]; then
  SLIPWAY_REFERENCE_DIR=$(cd ../shared/reference && pwd)
  export SLIPWAY_REFERENCE_DIR
fi
[ -n "${SLIPWAY_REFERENCE_DIR:-}" ] || echo "SLIPWAY_REFERENCE_DIR is not set, so make leaves out the tests named TestReference...: see CONTRIBUTING.md" >&2
