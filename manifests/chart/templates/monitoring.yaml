{{- with .Values.monitoring }}
{{- if .serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "podtailor.metadata" (dict "root" $ "labels" .serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [podtailor, podtailor-usage]}
  endpoints:
    - port: metrics
      # The pruning metric has a namespace label of its own.
      honorLabels: true
{{- end }}
{{- if .rules.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "podtailor.metadata" (dict "root" $ "labels" .rules.labels) | nindent 2 }}
spec:
  {{- $.Files.Get "files/alerts.yaml" | trim | nindent 2 }}
{{- end }}
{{- if .dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "podtailor.metadata" (dict "root" $ "name" "podtailor-dashboard" "labels" .dashboard.labels) | nindent 2 }}
data:
  podtailor.json: |
    {{- $.Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}
