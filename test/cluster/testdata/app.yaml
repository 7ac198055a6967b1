# This Go template holds the manifests of the application under test. Its data is the struct app in app_test.go.
{{- if .Style }}
apiVersion: rollouts.kruise.io/v1beta1
kind: Rollout
metadata: {name: web}
spec:
  workloadRef: {apiVersion: apps/v1, kind: {{ .Kind }}, name: web}
  strategy:
    {{ if eq .Style "blue-green" }}blueGreen{{ else }}canary{{ end }}:
      {{- if eq .Style "canary" }}
      enableExtraWorkloadForCanary: true
      {{- end }}
      trafficRoutings:
        - service: web
          {{ if eq .Route "Ingress" }}ingress: {name: web}{{ else }}gateway: {httpRouteName: web}{{ end }}
      steps:
        - {replicas: 25%, traffic: 20%}
        - {replicas: 50%, traffic: 50%}
{{- end }}
---
apiVersion: apps/v1
kind: {{ .Kind }}
metadata: {name: web}
spec:
  replicas: {{ .Replicas }}
  {{- if eq .Kind "StatefulSet" }}
  serviceName: web
  {{- end }}
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      {{- with .Node }}
      nodeName: {{ . }}
      {{- end }}
      containers:
        - name: web
          image: slipway-test/app:{{ .Version }}
          {{- if .PrunesConfig }}
          args: [-start-delay=1s, '-version={{ .Version }} $(SETTING) $(TOKEN)']
          env:
            - name: SETTING
              valueFrom:
                configMapKeyRef: {name: settings-{{ .Version }}, key: setting}
            - name: TOKEN
              valueFrom:
                secretKeyRef: {name: token-{{ .Version }}, key: token}
          volumeMounts: [{name: files, mountPath: /files}]
          {{- else }}
          args: [-start-delay=1s]
          {{- end }}
          resources:
            requests: {cpu: 10m}
          readinessProbe:
            httpGet: {port: 8080}
            periodSeconds: 1
            timeoutSeconds: 5
{{- if .PrunesConfig }}
      volumes:
        - name: files
          configMap: {name: settings-{{ .Version }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings-{{ .Version }}}
data: {setting: setting-of-{{ .Version }}}
---
apiVersion: v1
kind: Secret
metadata: {name: token-{{ .Version }}}
stringData: {token: token-of-{{ .Version }}}
{{- end }}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{name: http, port: 80, targetPort: 8080}]
---
{{- if eq .Route "Ingress" }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec:
  ingressClassName: test-traefik
  rules:
    - host: {{ .Namespace }}.example
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: web, port: {number: 80}}
{{- else }}
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: web}
spec:
  parentRefs: [{name: traefik, namespace: slipway-test}]
  hostnames: [{{ .Namespace }}.example]
  rules:
    - backendRefs: [{name: web, port: 80}]
{{- end }}
