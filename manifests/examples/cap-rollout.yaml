# Try a cap before it refuses anyone. Pods over it are admitted with a warning, and counted in
# podtailor_admissions_total{outcome="warned"}. When that stays at zero, remove enforcement.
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
    enforcement: warn
    max_cpu: 4
    max_mem: 8Gi
    max_pod_mem: 12Gi
