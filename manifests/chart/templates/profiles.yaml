{{- with .Values.runnerProfiles }}
{{- range $profile := . }}
{{- range $key, $value := $profile.secrets }}
{{- if not (or (kindIs "map" $value) (regexMatch "\\{\\{\\s*secret:[A-Z_][A-Z0-9_]*\\s*\\}\\}" (toString $value))) }}
{{- fail (printf "runnerProfiles: profile %q: secrets[%s] is a literal, and values are kept in git; write \"{{secret:NAME}}\" or {secret: NAME, key: KEY}, or store the profile in a Secret" (toString $profile.name) (regexFind "^[\\w.-]*" $key)) }}
{{- end }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "podtailor.metadata" (dict "root" $ "name" "podtailor-profiles" "labels" (dict "gocdnext.io/runner-profiles" "true")) | nindent 2 }}
  annotations:
    # Argo CD then applies profiles once the server is up to check them.
    argocd.argoproj.io/sync-wave: "1"
data:
  {{- dict "profiles.yaml" (printf "%s\n" (dict "profiles" . | toYaml)) | toYaml | nindent 2 }}
{{- end }}
