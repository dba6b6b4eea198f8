{{- define "podtailor.rules.usage.cluster" -}}
# Every kubelet sees this token, so it can read no Secret, and write no profile or history.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
{{- if not .root.Values.usage.prometheusURL }}
- apiGroups: [""]
  resources: [nodes, nodes/metrics]
  verbs: [get]
{{- end }}
{{- end }}

{{- define "podtailor.rules.usage.write" -}}
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, create, update]
{{- end }}

{{- define "podtailor.rules.usage.read" -}}
- apiGroups: [""]
  resources: [configmaps]
  verbs: [list, watch]
{{- end }}

{{- if (.Values.usage).enabled }}
{{- $usage := .Values.usage }}
{{- $ports := include "podtailor.ports" . | fromJson }}
{{- $records := printf "%s-usage" .Release.Namespace }}
{{- $own := dict "root" $ "name" "podtailor-usage" "app" "podtailor-usage" }}
{{- $resources := $usage.resources | default (dict "requests" (dict "cpu" "50m" "memory" "64Mi") "limits" (dict "memory" "256Mi")) }}
# The records have a namespace of their own, since whoever writes a ConfigMap in podtailor's can write a profile.
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $records | quote }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "podtailor.metadata" $own | nindent 2 }}
{{ include "podtailor.grant" (merge (dict "clusterWide" true "account" "podtailor-usage" "rules" "podtailor.rules.usage.cluster") $own) }}
{{ include "podtailor.grant" (merge (dict "clusterWide" false "namespace" $records "account" "podtailor-usage" "rules" "podtailor.rules.usage.write") $own) }}
{{ include "podtailor.grant" (dict "root" $ "clusterWide" false "namespace" $records "rules" "podtailor.rules.usage.read") }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "podtailor.metadata" $own | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: podtailor-usage
  template:
    {{- include "podtailor.podMetadata" $own | nindent 4 }}
    spec:
      serviceAccountName: podtailor-usage
      # It records the runs that are waiting before it stops.
      terminationGracePeriodSeconds: 70
      {{- include "podtailor.podSettings" . | nindent 6 }}
      containers:
        - name: collector
          args:
            - collect
            - --namespace={{ .Release.Namespace }}
            - --log-level={{ .Values.logLevel }}
            - --metrics-bind-address=:{{ $ports.metrics }}
            - --health-probe-bind-address=:{{ $ports.probes }}
            {{- with $usage.prometheusURL }}
            - {{ printf "--prometheus-url=%s" . | quote }}
            {{- end }}
            {{- if $usage.kubeletInsecureTLS }}
            - --kubelet-insecure-tls
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ $ports.metrics }}}
            - {name: probes, containerPort: {{ $ports.probes }}}
          {{- include "podtailor.container" (dict "root" $ "resources" $resources) | nindent 10 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "podtailor.metadata" $own | nindent 2 }}
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: podtailor-usage
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
{{- end }}
