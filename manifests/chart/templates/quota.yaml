{{- if hasPrefix "system-" (.Values.priorityClassName | default "") }}
# GKE admits a system priority class only in a namespace that has a quota for it. The number is not meant to bind.
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "podtailor.metadata" (dict "root" $ "name" "podtailor-priority") | nindent 2 }}
spec:
  hard:
    pods: 1k
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values: [{{ .Values.priorityClassName | quote }}]
{{- end }}
