# Prefer spot nodes, and fall back to on-demand ones when they are full.
# The selector must match both kinds: only the preference tells them apart.
apiVersion: v1
kind: ConfigMap
metadata:
  name: spot-first
  namespace: podtailor-system
  labels:
    gocdnext.io/runner-profiles: "true"
data:
  profiles.yaml: |
    name: spot-first
    default_cpu_request: 2
    default_mem_request: 4Gi
    default_mem_limit: 4Gi
    max_cpu: 4
    max_mem: 8Gi
    node_selector:
      pool: ci
    tolerations:
      - {key: cloud.google.com/gke-spot, operator: Exists, effect: NoSchedule}
    preferred_node_affinity:
      - weight: 100
        match_expressions:
          - {key: cloud.google.com/gke-spot, operator: In, values: ["true"]}
