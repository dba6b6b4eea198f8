{{- $certManager := eq .Values.certificates.mode "cert-manager" -}}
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
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      {{- include "podtailor.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "podtailor.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: podtailor
      # A replica stops in seconds, unless history has a large edit still to record.
      terminationGracePeriodSeconds: 300
      nodeSelector:
        {{- merge (dict "kubernetes.io/os" "linux") .Values.nodeSelector | toYaml | nindent 8 }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "tolerations" "affinity" "topologySpreadConstraints" }}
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
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: webhook
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --namespace={{ .Release.Namespace }}
            - --leader-elect
            - --log-level={{ .Values.logLevel }}
            {{- with .Values.agent.jobNodeSelector }}
            - {{ printf "--job-node-selector=%s" (toJson .) | quote }}
            {{- end }}
            {{- with .Values.agent.jobTolerations }}
            - {{ printf "--job-tolerations=%s" (toJson .) | quote }}
            {{- end }}
            {{- with .Values.secretNamespaces }}
            - {{ printf "--secret-namespaces=%s" (join "," .) | quote }}
            {{- end }}
            {{- with .Values.helpURL }}
            - {{ printf "--help-url=%s" . | quote }}
            {{- end }}
            {{- if .Values.prune.enabled }}
            - --prune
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
          {{- if dig "limits" "memory" "" .Values.resources }}
          env:
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef:
                  resource: limits.memory
                  divisor: "1"
          {{- end }}
          ports:
            - {name: webhook, containerPort: 9443}
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8081}
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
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
