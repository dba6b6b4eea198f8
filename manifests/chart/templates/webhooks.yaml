{{/* caBundle is left out, so that an upgrade keeps the injected one. */}}
{{- define "podtailor.webhook" -}}
admissionReviewVersions: [v1]
{{- /* Shaping a pod may take the claim of a cache. */}}
sideEffects: {{ ternary "NoneOnDryRun" "None" (eq .path "/mutate-pods") }}
timeoutSeconds: {{ .root.Values.webhook.timeoutSeconds }}
clientConfig:
  service:
    name: podtailor
    namespace: {{ .root.Release.Namespace | quote }}
    path: {{ .path }}
    port: 443
{{- end }}

{{/* Takes root, path, and fallback: true for the unlabelled pods of CI namespaces. */}}
{{- define "podtailor.podWebhook" -}}
{{- $selector := .root.Values.webhook.namespaceSelector -}}
{{ include "podtailor.webhook" . }}
failurePolicy: {{ .root.Values.webhook.failurePolicy }}
namespaceSelector:
  {{- with $selector.matchLabels }}
  matchLabels:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: [kube-system, {{ .root.Release.Namespace | quote }}]
    {{- if .fallback }}
    - key: gocdnext.io/ci
      operator: In
      values: ["true"]
    {{- end }}
    {{- with $selector.matchExpressions }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
objectSelector:
  matchExpressions:
    - key: gocdnext.io/profile
      operator: {{ if .fallback }}DoesNotExist{{ else }}Exists{{ end }}
{{- end }}

{{- define "podtailor.onCreate" -}}
rules:
  - apiGroups: [""]
    apiVersions: [v1]
    operations: [CREATE]
    resources: [pods]
{{- end }}

{{- define "podtailor.ownedByManager" -}}
object.metadata.?ownerReferences.orValue([]).exists(o, o.apiVersion == 'apps/v1' && o.kind in ['ReplicaSet', 'StatefulSet', 'DaemonSet']) &&
object.metadata.?labels[?'app.kubernetes.io/component'].orValue('') != 'affinity-assistant'
{{- end }}

{{/* Anyone can write an owner reference, so the user counts too. */}}
{{- define "podtailor.exceptManagers" -}}
matchConditions:
  - name: not-a-runner-manager
    expression: >-
      !(request.userInfo.username in ['system:kube-controller-manager',
      'system:serviceaccount:kube-system:replicaset-controller',
      'system:serviceaccount:kube-system:statefulset-controller',
      'system:serviceaccount:kube-system:daemon-set-controller'] &&
      {{- include "podtailor.ownedByManager" . | nindent 6 }})
{{- end }}

{{/* Takes root, and optionally name. */}}
{{- define "podtailor.configurationMetadata" -}}
{{ include "podtailor.metadata" (dict "root" .root "name" .name "clusterWide" true) }}
{{- /* AKS would otherwise take over namespaceSelector, and the next upgrade would fail on the conflict. */}}
{{- $annotations := dict "admissions.enforcer/disabled" "true" }}
{{- if eq .root.Values.certificates.mode "cert-manager" }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/podtailor" .root.Release.Namespace) }}
{{- end }}
annotations:
  {{- mergeOverwrite $annotations (.root.Values.webhook.annotations | default dict) | toYaml | nindent 2 }}
{{- end -}}

{{- /*
Webhooks are called in the order of their configurations' names. Both of ours always exist and hold the CA,
and only one has rules. That one is rendered first, so that at a switch it gets them before the other loses them.
*/}}
{{- $names := list "podtailor" "0-podtailor" }}
{{- if .Values.webhook.runFirst }}
{{- $names = reverse $names }}
{{- $usual := lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" "podtailor" }}
{{- $first := lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" "0-podtailor" }}
{{- if and $usual (not $first) (first $usual.webhooks).rules }}
{{- fail "webhook.runFirst would refuse pods until 0-podtailor holds the CA: upgrade without it first, and then turn it on" }}
{{- end }}
{{- end }}
{{- range $index, $name := $names }}
{{- $inUse := eq $index 0 }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "podtailor.configurationMetadata" (dict "root" $ "name" $name) | nindent 2 }}
webhooks:
  # This entry may add the label. It comes first so that the next is then called
  # too: only an entry that has been called is called again after a later injector.
  - name: fallback.podtailor.gocdnext.io
    reinvocationPolicy: IfNeeded
    {{- include "podtailor.podWebhook" (dict "root" $ "path" "/mutate-pods" "fallback" true) | nindent 4 }}
    {{- if $inUse }}
    {{- include "podtailor.onCreate" $ | nindent 4 }}
    {{- end }}
    {{- include "podtailor.exceptManagers" $ | nindent 4 }}
  - name: pods.podtailor.gocdnext.io
    reinvocationPolicy: IfNeeded
    {{- include "podtailor.podWebhook" (dict "root" $ "path" "/mutate-pods") | nindent 4 }}
    {{- if $inUse }}
    {{- include "podtailor.onCreate" $ | nindent 4 }}
    {{- end }}
  # The selector is on the Binding's own labels, so the scheduler's never match.
  - name: bindings.podtailor.gocdnext.io
    reinvocationPolicy: IfNeeded
    {{- include "podtailor.podWebhook" (dict "root" $ "path" "/mutate-pods") | nindent 4 }}
    {{- if $inUse }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods/binding, bindings]
    {{- end }}
---
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "podtailor.configurationMetadata" (dict "root" $) | nindent 2 }}
webhooks:
  # CREATE has an entry of its own, since a match condition costs about 5% of a create.
  - name: pods.podtailor.gocdnext.io
    {{- include "podtailor.podWebhook" (dict "root" $ "path" "/validate-pods") | nindent 4 }}
    {{- include "podtailor.onCreate" . | nindent 4 }}
  # Status, finalizers and eviction never reach the server, so they work while it is down.
  - name: updates.podtailor.gocdnext.io
    {{- include "podtailor.podWebhook" (dict "root" $ "path" "/validate-pods") | nindent 4 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods, pods/resize, pods/ephemeralcontainers, pods/status]
    matchConditions:
      - name: could-undo-a-verdict
        expression: >-
          (has(request.subResource) && request.subResource in ['resize', 'ephemeralcontainers']) ||
          object.metadata.?labels[?'gocdnext.io/profile'] != oldObject.metadata.?labels[?'gocdnext.io/profile'] ||
          (oldObject.metadata.?annotations[?'gocdnext.io/closed-tolerations'].hasValue() &&
          (!object.metadata.?annotations[?'gocdnext.io/closed-tolerations'].hasValue() ||
          object.spec.?tolerations != oldObject.spec.?tolerations))
  - name: fallback.podtailor.gocdnext.io
    {{- include "podtailor.podWebhook" (dict "root" $ "path" "/validate-pods" "fallback" true) | nindent 4 }}
    {{- include "podtailor.onCreate" . | nindent 4 }}
    {{- include "podtailor.exceptManagers" . | nindent 4 }}
  # For pods that are older than their namespace's default profile. An update can add
  # an owner reference, so here the server itself checks whether one is true.
  - name: fallback-resize.podtailor.gocdnext.io
    {{- include "podtailor.podWebhook" (dict "root" $ "path" "/validate-pods" "fallback" true) | nindent 4 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods/resize, pods/ephemeralcontainers]
  # This fails open, so that a broken server can be upgraded. Profiles are checked again when read.
  - name: profiles.podtailor.gocdnext.io
    {{- include "podtailor.webhook" (dict "root" $ "path" "/validate-profiles") | nindent 4 }}
    failurePolicy: Ignore
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}
    objectSelector:
      matchLabels:
        gocdnext.io/runner-profiles: "true"
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE, DELETE]
        resources: [configmaps, secrets]
