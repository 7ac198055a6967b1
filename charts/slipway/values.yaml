image:
  # In a checkout, this is the image that make image builds. A published chart names the published image.
  repository: slipway
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# From rollouts, budgets, applications and upgrades. Each gets only the rights that it needs; the last two need an administrator's.
modules: [rollouts, budgets]
# The only namespaces to serve. The default is all.
watchNamespaces: []
# More flags for slipway manager, as --name=value. With upgrades, set --chart-namespaces: see docs/security.md.
extraArgs: []
# More rules for the manager's ClusterRole: for custom kinds of workloads, of routes, and of owners of budgeted pods.
extraRules: []

replicas: 2
resources:
  requests: {cpu: 100m, memory: 128Mi}
# Use one that keeps the managers from being preempted, such as system-cluster-critical.
priorityClassName: ""
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}

# For helm uninstall.
uninstall:
  # What to do with releases under way: refuse, wait, promote, rollback or hand-back.
  releases: refuse
  # Whether hand-back may ship a revision that was aborted.
  ship: false
  # Keep it below Helm's own --timeout.
  timeout: 4m
