{{- define "podtailor.rules.own" -}}
# Profiles and global secrets, and the server's own state, history key and CA.
- apiGroups: [""]
  resources: [configmaps, secrets]
  verbs: [get, list, watch, create]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [podtailor-state]
  verbs: [update]
{{- if eq .root.Values.certificates.mode "self-managed" }}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [podtailor-ca]
  verbs: [update]
{{- end }}
# History.
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [get, list, create, patch, delete]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [podtailor]
  verbs: [get, update]
{{- end }}

{{- define "podtailor.rules.cluster" -}}
- apiGroups: [""]
  resources: [namespaces, limitranges]
  verbs: [get, list, watch]
# What these give a pod is always within a profile's allow.
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list, watch]
- apiGroups: [node.k8s.io]
  resources: [runtimeclasses]
  verbs: [list, watch]
# To check the owner of an unlabelled pod that grows past a cap.
- apiGroups: [apps]
  resources: [replicasets, statefulsets, daemonsets]
  verbs: [get]
# To tell whether they exist and, with self-managed certificates, to inject the CA bundle.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [podtailor, 0-podtailor]
  verbs: [get, list, watch{{ if eq .root.Values.certificates.mode "self-managed" }}, patch{{ end }}]
{{- if (.root.Values.caches).namespaces }}
# A job goes without a cache whose class is missing.
- apiGroups: [storage.k8s.io]
  resources: [storageclasses]
  verbs: [list, watch]
{{- end }}
{{- if .root.Values.prune.enabled }}
# To prune.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, delete]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- end }}
{{- end }}

{{- define "podtailor.rules.caches" -}}
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
{{- end }}

{{- define "podtailor.rules.secrets" -}}
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, update, delete]
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "podtailor.metadata" (dict "root" $) | nindent 2 }}
{{ include "podtailor.grant" (dict "root" $ "clusterWide" false "rules" "podtailor.rules.own") }}
{{ include "podtailor.grant" (dict "root" $ "clusterWide" true "rules" "podtailor.rules.cluster") }}
{{- if has "*" .Values.secretNamespaces }}
{{ include "podtailor.grant" (dict "root" $ "clusterWide" true "name" "podtailor-secrets" "rules" "podtailor.rules.secrets") }}
{{- else }}
{{- range .Values.secretNamespaces }}
{{ include "podtailor.grant" (dict "root" $ "clusterWide" false "name" "podtailor-secrets" "namespace" . "rules" "podtailor.rules.secrets") }}
{{- end }}
{{- end }}
{{- $cacheNamespaces := (.Values.caches).namespaces | default list }}
{{- if has "*" $cacheNamespaces }}
{{ include "podtailor.grant" (dict "root" $ "clusterWide" true "name" "podtailor-caches" "rules" "podtailor.rules.caches") }}
{{- else }}
{{- range $cacheNamespaces }}
{{ include "podtailor.grant" (dict "root" $ "clusterWide" false "name" "podtailor-caches" "namespace" . "rules" "podtailor.rules.caches") }}
{{- end }}
{{- end }}
