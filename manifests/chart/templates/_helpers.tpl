{{/* Names are fixed, not taken from the release: a cluster has one podtailor, and the CLI finds it by name. */}}
{{- define "podtailor.selector" -}}
app.kubernetes.io/name: podtailor
{{- end }}

{{/* Takes root, and optionally name, namespace, clusterWide and labels. */}}
{{- define "podtailor.metadata" -}}
name: {{ .name | default "podtailor" }}
{{- if not .clusterWide }}
namespace: {{ .namespace | default .root.Release.Namespace | quote }}
{{- end }}
labels:
  {{- include "podtailor.selector" . | nindent 2 }}
  {{- with .labels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* A Role and its binding to the server, or with clusterWide a ClusterRole. Takes what metadata does, and rules. */}}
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
    name: podtailor
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}
