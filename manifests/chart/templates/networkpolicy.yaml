{{- with .Values.networkPolicy }}
{{- if .enabled }}
# Ports go by name, so that old replicas stay reachable while a number changes. Probes need no rule: a node may always reach its own pods.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "podtailor.metadata" (dict "root" $) | nindent 2 }}
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [podtailor, podtailor-usage]}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  ingress:
    {{- $names := list "webhook" "metrics" }}
    {{- if (($.Values.usage).page).url }}
    {{- $names = append $names "page" }}
    {{- end }}
    {{- range $name := $names }}
    - ports: [{port: {{ $name }}}]
      {{- with get $.Values.networkPolicy (printf "%sFrom" $name) }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
  {{- with .egress }}
  egress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
