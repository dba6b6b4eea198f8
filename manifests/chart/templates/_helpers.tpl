{{/* Names are fixed, not taken from the release: a cluster has one podtailor, and the CLI finds it by name. */}}
{{- define "podtailor.selector" -}}
app.kubernetes.io/name: podtailor
{{- end }}

{{/* Takes root, and optionally name, app, namespace, clusterWide and labels. */}}
{{- define "podtailor.metadata" -}}
name: {{ .name | default "podtailor" }}
{{- if not .clusterWide }}
namespace: {{ .namespace | default .root.Release.Namespace | quote }}
{{- end }}
labels:
  app.kubernetes.io/name: {{ .app | default "podtailor" }}
  {{- with .labels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* A Role and its binding, or with clusterWide a ClusterRole. Takes what metadata does, rules, and an account other than the server's. */}}
{{- define "podtailor.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (eq .clusterWide true) -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- include "podtailor.metadata" . | nindent 2 }}
rules:
  {{- include .rules . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include "podtailor.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name | default "podtailor" }}
subjects:
  - kind: ServiceAccount
    name: {{ .account | default "podtailor" }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{/* What the server's pods and the collector's have in common. This one takes root, and optionally app and annotations. */}}
{{- define "podtailor.podMetadata" -}}
metadata:
  labels:
    {{- merge (dict "app.kubernetes.io/name" (.app | default "podtailor")) .root.Values.podLabels | toYaml | nindent 4 }}
  {{- with merge (dict) (.annotations | default dict) (.root.Values.podAnnotations | default dict) }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* It ends within securityContext, so that the caller can add to that. */}}
{{- define "podtailor.podSettings" -}}
nodeSelector:
  {{- merge (dict "kubernetes.io/os" "linux") .Values.nodeSelector | toYaml | nindent 2 }}
{{- range $field := list "imagePullSecrets" "tolerations" "affinity" }}
{{- with get $.Values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
securityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
{{- end }}

{{/* Takes root and resources, and optionally env. */}}
{{- define "podtailor.container" -}}
{{- $image := .root.Values.image -}}
{{- if $image.digest -}}
image: {{ printf "%s@%s" $image.repository $image.digest | quote }}
{{- else -}}
image: {{ printf "%s:%s" $image.repository ($image.tag | default .root.Chart.AppVersion) | quote }}
{{- end }}
imagePullPolicy: {{ $image.pullPolicy }}
{{- $env := .env | default list }}
{{- if dig "limits" "memory" "" .resources }}
{{- $limit := dict "resourceFieldRef" (dict "resource" "limits.memory" "divisor" "1") }}
{{- $env = prepend $env (dict "name" "GOMEMLIMIT" "valueFrom" $limit) }}
{{- end }}
{{- with $env }}
env:
  {{- toYaml . | nindent 2 }}
{{- end }}
readinessProbe:
  httpGet: {path: /readyz, port: probes}
  periodSeconds: 2
  timeoutSeconds: 2
livenessProbe:
  httpGet: {path: /healthz, port: probes}
  periodSeconds: 10
  timeoutSeconds: 5
resources:
  {{- toYaml .resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}

{{/* The ports, as JSON. The defaults are repeated here because --reuse-values keeps an older chart's values, which have none. */}}
{{- define "podtailor.ports" -}}
{{- $ports := merge (dict) (.Values.ports | default dict) (dict "webhook" 9443 "metrics" 8080 "probes" 8081) }}
{{- if ne (values $ports | toStrings | uniq | len) 3 }}
{{- fail "ports.webhook, ports.metrics and ports.probes must all differ" }}
{{- end }}
{{- toJson $ports }}
{{- end }}
