# The profile for ordinary jobs. Its resource defaults also reach pods that name no profile.
apiVersion: v1
kind: ConfigMap
metadata:
  name: default
  namespace: podtailor-system
  labels:
    gocdnext.io/runner-profiles: "true"
data:
  profiles.yaml: |
    name: default
    default_cpu_request: 100m
    default_cpu_limit: 1
    default_mem_request: 256Mi
    default_mem_limit: 1Gi
    max_cpu: 4
    max_mem: 8Gi
