# One GitLab runner for many teams, with its jobs in the namespace ci. docs/shared-fleet.md gets there step by step.
apiVersion: v1
kind: ConfigMap
metadata:
  name: shared-fleet
  namespace: podtailor-system
  labels:
    gocdnext.io/runner-profiles: "true"
data:
  profiles.yaml: |
    # Any job may choose these two.
    - name: small
      allowed_namespaces: [ci]
      default_mem_limit: 2Gi
      max_mem: 4Gi
      pod_security: baseline
      drop_privileged: true
      allow: {tolerations: [], extended_resources: [], service_accounts: [], priority_classes: []}
    - name: large
      allowed_namespaces: [ci]
      default_mem_limit: 8Gi
      max_mem: 16Gi
      pod_security: baseline
      drop_privileged: true
      allow: {tolerations: [], extended_resources: [], service_accounts: [], priority_classes: []}

    # Privileged, so it is for one group, on nodes that hold no other job's secrets.
    - name: image-builder
      allowed_namespaces: [ci]
      allowed_jobs:
        - requesters: ["system:serviceaccount:ci:gitlab-runner"]
          runner: gitlab
          projects: ["platform/**"]
      max_mem: 16Gi
      allow: {tolerations: [], extended_resources: [], service_accounts: [], priority_classes: []}
      required_node_affinity: [{key: example.com/pool, operator: In, values: [builds]}]
      tolerations: [{key: builds, operator: Exists}]
      mounts: [{path: /certs/client, empty_dir: {memory: true}}]

    - name: release
      allowed_namespaces: [ci]
      default_mem_limit: 2Gi
      max_mem: 4Gi
      pod_security: baseline
      drop_privileged: true
      allow: {tolerations: [], extended_resources: [], service_accounts: [], priority_classes: []}
      allowed_jobs:
        - requesters: ["system:serviceaccount:ci:gitlab-runner"]
          runner: gitlab
          projects: ["platform/**"]
          refs: [main, "release/*"]
      service_account: release
      secrets:
        SIGNING_KEY: {secret: signing-key, key: key}
      required_node_affinity: [{key: example.com/pool, operator: In, values: [release]}]
      tolerations: [{key: release, operator: Exists}]
