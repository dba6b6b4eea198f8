# The demo's real job, and its profile.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hello
  namespace: podtailor-system
  labels:
    gocdnext.io/runner-profiles: "true"
data:
  profiles.yaml: |
    name: hello
    default_cpu_request: 100m
    default_cpu_limit: 500m
    default_mem_limit: 128Mi
    env: {GREETING: hello from the profile}
    workspace_size: 1Gi
    workspace_storage_class: premium-rwo
---
apiVersion: v1
kind: Pod
metadata:
  name: hello
  namespace: ci
  labels:
    gocdnext.io/profile: hello
spec:
  restartPolicy: Never
  containers:
    - name: job
      image: example.com/non-root:1
      command:
        - sh
        - -ec
        - |
          cd /sys/fs/cgroup
          echo "cpu limit:    $(($(cat cpu/cpu.cfs_quota_us) * 1000 / $(cat cpu/cpu.cfs_period_us)))m"
          echo "memory limit: $(($(cat memory/memory.limit_in_bytes) >> 20))Mi"
          echo "GREETING:     $GREETING"
          echo "written by user $(id -u)" > /workspace/note
          echo "its disk:     /workspace/note was $(cat /workspace/note)"
