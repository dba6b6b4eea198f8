# One GPU for the job, and no more, for one team's namespaces.
# A cap binds only its own profile's pods: keep GPUs from other jobs with a ResourceQuota.
apiVersion: v1
kind: ConfigMap
metadata:
  name: gpu
  namespace: podtailor-system
  labels:
    gocdnext.io/runner-profiles: "true"
data:
  profiles.yaml: |
    name: gpu
    allowed_namespaces: [ml-*]
    tags: [gpu]
    extended_resources:
      nvidia.com/gpu: 1
    runtime_class: nvidia
    default_cpu_request: 4
    default_mem_limit: 16Gi
    max_mem: 32Gi
    max_duration: 6h
    tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
