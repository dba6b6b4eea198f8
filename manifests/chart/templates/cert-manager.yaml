{{- if eq .Values.certificates.mode "cert-manager" }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "podtailor.metadata" (dict "root" $ "name" "podtailor-bootstrap") | nindent 2 }}
spec:
  selfSigned: {}
---
# A long-lived CA that keeps its key, so that no renewal changes what the API server must trust.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "podtailor.metadata" (dict "root" $ "name" "podtailor-issuer") | nindent 2 }}
spec:
  isCA: true
  commonName: podtailor-issuer
  secretName: podtailor-issuer
  duration: {{ .Values.certificates.caLifetime | default "87600h" }}
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Never
  issuerRef:
    name: podtailor-bootstrap
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "podtailor.metadata" (dict "root" $) | nindent 2 }}
spec:
  ca:
    secretName: podtailor-issuer
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "podtailor.metadata" (dict "root" $) | nindent 2 }}
spec:
  secretName: podtailor-tls
  dnsNames:
    - podtailor.{{ .Release.Namespace }}.svc
  duration: {{ .Values.certificates.certLifetime | default "720h" }}
  usages: [digital signature, server auth]
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Always
  issuerRef:
    name: podtailor
{{- end }}
