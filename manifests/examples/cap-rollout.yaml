# Try lower caps before they refuse anyone. Pods over them are admitted with a warning, and counted in
# podtailor_trial_failures_total. When that stops growing, move them out of trial.
apiVersion: v1
kind: ConfigMap
metadata:
  name: cap-rollout
  namespace: podtailor-system
  labels:
    gocdnext.io/runner-profiles: "true"
data:
  profiles.yaml: |
    name: cap-rollout
    max_cpu: 16
    max_mem: 32Gi
    trial:
      max_cpu: 4
      max_mem: 8Gi
      max_pod_mem: 12Gi
