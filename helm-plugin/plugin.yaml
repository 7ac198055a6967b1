# A post-renderer for Helm 4 that adds a Rollout to any chart, so that helm upgrade --wait waits for the release.
# It needs the slipway command on the PATH. See docs/how-to/helm.md.
apiVersion: v1
type: postrenderer/v1
name: slipway
version: 1.0.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: slipway
      args: [post-render]
