{{- $certManager := eq .Values.certificates.mode "cert-manager" -}}
{{- $ports := include "podtailor.ports" . | fromJson -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "podtailor.metadata" (dict "root" $) | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # The Service leads to a replica a moment after it is ready. This makes a rollout wait that long before it ends an old one.
  minReadySeconds: 3
  strategy:
    rollingUpdate:
      {{- if .Values.hostNetwork }}
      # A new replica may have no node but the one on which an old replica holds the ports.
      maxUnavailable: 1
      maxSurge: 0
      {{- else }}
      maxUnavailable: 0
      maxSurge: 1
      {{- end }}
  selector:
    matchLabels:
      {{- include "podtailor.selector" . | nindent 6 }}
  template:
    {{- include "podtailor.podMetadata" (dict "root" $) | nindent 4 }}
    spec:
      serviceAccountName: podtailor
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      # A replica stops in seconds, unless history has a large edit still to record.
      terminationGracePeriodSeconds: 300
      {{- include "podtailor.podSettings" . | nindent 6 }}
      {{- range $field := list "priorityClassName" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "podtailor.selector" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      containers:
        - name: webhook
          args:
            - --namespace={{ .Release.Namespace }}
            - --leader-elect
            - --log-level={{ .Values.logLevel }}
            - --webhook-bind-address=:{{ $ports.webhook }}
            - --metrics-bind-address=:{{ $ports.metrics }}
            - --health-probe-bind-address=:{{ $ports.probes }}
            {{- with .Values.agent.jobNodeSelector }}
            - {{ printf "--job-node-selector=%s" (toJson .) | quote }}
            {{- end }}
            {{- with .Values.agent.jobTolerations }}
            - {{ printf "--job-tolerations=%s" (toJson .) | quote }}
            {{- end }}
            {{- with .Values.secretNamespaces }}
            - {{ printf "--secret-namespaces=%s" (join "," .) | quote }}
            {{- end }}
            {{- with (.Values.caches).namespaces }}
            - {{ printf "--cache-namespaces=%s" (join "," .) | quote }}
            {{- end }}
            {{- with .Values.helpURL }}
            - {{ printf "--help-url=%s" . | quote }}
            {{- end }}
            {{- if .Values.webhook.runFirst }}
            - --run-first
            {{- end }}
            {{- if .Values.prune.enabled }}
            - --prune
            {{- end }}
            {{- if (.Values.usage).enabled }}
            - --usage
            {{- with (.Values.usage.page).url }}
            - {{ printf "--job-page-url=%s" . | quote }}
            {{- end }}
            {{- end }}
            {{- if $certManager }}
            - --webhook-cert-path=/etc/podtailor/tls
            {{- else }}
            {{- with .Values.certificates.caLifetime }}
            - --ca-lifetime={{ . }}
            {{- end }}
            {{- with .Values.certificates.certLifetime }}
            - --cert-lifetime={{ . }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: webhook, containerPort: {{ $ports.webhook }}}
            - {name: metrics, containerPort: {{ $ports.metrics }}}
            - {name: probes, containerPort: {{ $ports.probes }}}
          {{- include "podtailor.container" (dict "root" $ "resources" .Values.resources) | nindent 10 }}
          {{- if $certManager }}
          volumeMounts:
            - {name: tls, mountPath: /etc/podtailor/tls, readOnly: true}
      volumes:
        - name: tls
          secret:
            secretName: podtailor-tls
          {{- end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "podtailor.metadata" (dict "root" $) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "podtailor.selector" . | nindent 6 }}
{{- end }}
