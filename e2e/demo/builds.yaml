# The profile of the demo's jobs that have a cache, and that are killed.
apiVersion: v1
kind: ConfigMap
metadata:
  name: builds
  namespace: podtailor-system
  labels:
    gocdnext.io/runner-profiles: "true"
data:
  profiles.yaml: |
    name: builds
    default_mem_limit: 64Mi
    max_mem: 1Gi
    caches:
      - {name: modules, path: /cache, size: 1Gi, storage_class: premium-rwo, jobs: [{requesters: [admin]}]}
