# What gocdnext's chart renders for the release "ci". No label marks it as holding profiles.
apiVersion: v1
kind: ConfigMap
metadata:
  name: ci-gocdnext-server-runner-profiles
  labels:
    app.kubernetes.io/name: gocdnext
    app.kubernetes.io/instance: ci
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/component: server
data:
  runner-profiles.yaml: |
    profiles:
    - default_cpu_limit: "1"
      default_cpu_request: 100m
      default_mem_limit: 1Gi
      default_mem_request: 256Mi
      description: Any text
      engine: kubernetes
      max_cpu: "4"
      max_mem: 8Gi
      name: default
      tags: []
