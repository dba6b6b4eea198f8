{{- $usage := .Values.usage | default dict }}
{{- $page := $usage.page | default dict }}
{{- $ingress := $page.ingress | default dict }}
{{- if and (not $usage.enabled) (or $page.url $usage.events) }}
{{- fail "usage.page.url and usage.events have no effect without usage.enabled" }}
{{- end }}
{{- if and $ingress.enabled (not $page.url) }}
{{- fail "usage.page.ingress needs usage.page.url, which gives its host and path" }}
{{- end }}
{{- if $page.url }}
{{- $own := dict "root" $ "name" "podtailor-page" "app" "podtailor-page" }}
# The pages have a Service of their own, so that exposing it exposes no metrics.
apiVersion: v1
kind: Service
metadata:
  {{- include "podtailor.metadata" $own | nindent 2 }}
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: podtailor-usage
  ports:
    - {name: page, port: 80, targetPort: page}
{{- if $ingress.enabled }}
{{- $url := urlParse $page.url }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "podtailor.metadata" $own | nindent 2 }}
  {{- with $ingress.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  {{- with $ingress.tlsSecret }}
  tls:
    - {hosts: [{{ $url.hostname | quote }}], secretName: {{ . | quote }}}
  {{- end }}
  rules:
    - host: {{ $url.hostname | quote }}
      http:
        paths:
          - path: {{ printf "%s/jobs" (trimSuffix "/" $url.path) | quote }}
            pathType: Prefix
            backend:
              service: {name: podtailor-page, port: {name: page}}
{{- end }}
{{- end }}
