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
    - name: closed
      abstract: true
      allowed_namespaces: [ci]
      allow: {tolerations: [], extended_resources: [], service_accounts: [], priority_classes: []}
    - {name: guarded, abstract: true, extends: closed, pod_security: baseline, drop_privileged: true}

    # Any job may choose these two.
    - {name: small, extends: guarded, default_mem_limit: 2Gi, max_mem: 4Gi}
    - {name: large, extends: guarded, default_mem_limit: 8Gi, max_mem: 16Gi}

    # Privileged, so it is for one group, on nodes that hold no other job's secrets.
    - name: image-builder
      extends: closed
      allowed_jobs:
        - requesters: ["system:serviceaccount:ci:gitlab-runner"]
          runner: gitlab
          projects: ["platform/**"]
      max_mem: 16Gi
      required_node_affinity: [{key: example.com/pool, operator: In, values: [builds]}]
      tolerations: [{key: builds, operator: Exists}]
      mounts: [{path: /certs/client, empty_dir: {memory: true}}]

    - name: release
      extends: small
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
