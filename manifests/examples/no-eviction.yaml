# Keep autoscalers from evicting a job to pack nodes. The deadline keeps a stuck
# job from holding its node for ever. Keep the CI system's own timeout below it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: no-eviction
  namespace: podtailor-system
  labels:
    gocdnext.io/runner-profiles: "true"
data:
  profiles.yaml: |
    name: no-eviction
    annotations:
      karpenter.sh/do-not-disrupt: "true"
      cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
    max_duration: 3h
