{{- define "podtailor.rules.usage.cluster" -}}
# Every kubelet sees this token, so it can read no Secret, and write no profile or history.
- apiGroups: [""]
  resources: [pods, nodes]
  verbs: [list, watch]
- apiGroups: [actions.github.com]
  resources: [ephemeralrunners]
  verbs: [list, watch]
{{- if not .root.Values.usage.prometheusURL }}
- apiGroups: [""]
  resources: [nodes, nodes/metrics]
  verbs: [get]
{{- end }}
{{- if .root.Values.usage.events }}
- apiGroups: [""]
  resources: [events]
  verbs: [create]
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
{{- /* With --reuse-values, an older chart's values have none of these. */}}
{{- $persistence := $usage.persistence | default dict }}
{{- $postgres := $usage.postgres | default dict }}
{{- $prometheus := $usage.prometheus | default dict }}
{{- $hasClaim := and $persistence.enabled (not $postgres.secret) }}
{{- $hasPage := ($usage.page).url }}
{{- $pagePort := first (without (list 8090 8091 8092) (int $ports.metrics) (int $ports.probes)) }}
{{- $costs := $usage.costs | default dict }}
{{- if and (not $usage.prometheusURL) (or $prometheus.secret $prometheus.headers $prometheus.caConfigMap) }}
{{- fail "usage.prometheus has no effect without usage.prometheusURL" }}
{{- end }}
{{- $env := list }}
{{- with $postgres.secret }}
{{- $key := dict "secretKeyRef" (dict "name" . "key" ($postgres.key | default "url")) }}
{{- $env = list (dict "name" "PODTAILOR_POSTGRES_URL" "valueFrom" $key) }}
{{- end }}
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
{{- if $hasClaim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "podtailor.metadata" $own | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  accessModes: [ReadWriteOnce]
  {{- with $persistence.storageClass }}
  storageClassName: {{ . | quote }}
  {{- end }}
  resources:
    requests:
      storage: {{ $persistence.size | default "5Gi" | quote }}
{{- end }}
{{- if $costs }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "podtailor.metadata" (merge (dict "name" "podtailor-costs") $own) | nindent 2 }}
data:
  costs.yaml: {{ toYaml $costs | quote }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "podtailor.metadata" $own | nindent 2 }}
spec:
  replicas: 1
  {{- if $hasClaim }}
  # The old collector stops first, since only one node can have the disk.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels:
      app.kubernetes.io/name: podtailor-usage
  template:
    {{- /* The collector reads its costs as it starts, so a change to them must restart it. */}}
    {{- $checksum := ternary (dict) (dict "checksum/costs" (toYaml $costs | sha256sum)) (empty $costs) }}
    {{- include "podtailor.podMetadata" (merge (dict "annotations" $checksum) $own) | nindent 4 }}
    spec:
      serviceAccountName: podtailor-usage
      # It records the runs that are waiting before it stops.
      terminationGracePeriodSeconds: 70
      {{- include "podtailor.podSettings" . | nindent 6 }}
        {{- /* OpenShift gives each pod a group of its own choice, and refuses any other. */}}
        {{- if and $hasClaim (not (.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
        fsGroup: 65532
        {{- end }}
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
            {{- if $prometheus.secret }}
            - --prometheus-secret-dir=/etc/podtailor/prometheus-secret
            {{- end }}
            {{- range $name, $value := $prometheus.headers }}
            - {{ printf "--prometheus-header=%s=%s" $name (toString $value) | replace "$" "$$" | quote }}
            {{- end }}
            {{- if $prometheus.caConfigMap }}
            - --prometheus-ca-file=/etc/podtailor/prometheus-ca/ca.crt
            {{- end }}
            {{- if $usage.kubeletInsecureTLS }}
            - --kubelet-insecure-tls
            {{- end }}
            {{- if $hasClaim }}
            - --database=/var/lib/podtailor/record.db
            {{- end }}
            {{- with $usage.retentionDays }}
            - --retention-days={{ int . }}
            {{- end }}
            {{- if $costs }}
            - --costs=/etc/podtailor/costs/costs.yaml
            {{- end }}
            {{- if $usage.events }}
            - --events
            {{- end }}
            {{- if $hasPage }}
            - --page-bind-address=:{{ $pagePort }}
            {{- end }}
            {{- $api := first (without (list 8082 8083 8084) (int $ports.metrics) (int $ports.probes)) }}
            {{- if ne $api 8082 }}
            - --api-bind-address=127.0.0.1:{{ $api }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ $ports.metrics }}}
            - {name: probes, containerPort: {{ $ports.probes }}}
            {{- if $hasPage }}
            - {name: page, containerPort: {{ $pagePort }}}
            {{- end }}
          {{- include "podtailor.container" (dict "root" $ "resources" $resources "env" $env) | nindent 10 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $hasClaim }}
            - {name: record, mountPath: /var/lib/podtailor}
            {{- end }}
            {{- if $costs }}
            - {name: costs, mountPath: /etc/podtailor/costs, readOnly: true}
            {{- end }}
            {{- if $prometheus.secret }}
            - {name: prometheus-secret, mountPath: /etc/podtailor/prometheus-secret, readOnly: true}
            {{- end }}
            {{- if $prometheus.caConfigMap }}
            - {name: prometheus-ca, mountPath: /etc/podtailor/prometheus-ca, readOnly: true}
            {{- end }}
      volumes:
        # With no claim and no PostgreSQL, the record is kept here.
        - {name: tmp, emptyDir: {}}
        {{- if $hasClaim }}
        - {name: record, persistentVolumeClaim: {claimName: podtailor-usage}}
        {{- end }}
        {{- if $costs }}
        - {name: costs, configMap: {name: podtailor-costs}}
        {{- end }}
        {{- with $prometheus.secret }}
        - {name: prometheus-secret, secret: {secretName: {{ . | quote }}}}
        {{- end }}
        {{- with $prometheus.caConfigMap }}
        - {name: prometheus-ca, configMap: {name: {{ . | quote }}}}
        {{- end }}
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
