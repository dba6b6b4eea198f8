# Every field there is: the first profile shapes pods, the second guards them, and the third has caches. docs/fields.md describes each.
apiVersion: v1
kind: ConfigMap
metadata:
  name: all-fields
  namespace: podtailor-system
  labels:
    gocdnext.io/runner-profiles: "true"
data:
  profiles.yaml: |
    - name: all-fields
      description: Shows every field.
      engine: kubernetes
      config: {}
      allowed_namespaces: [ci, ci-*]
      tags: [linux]
      default_image: alpine:3.20

      sizing: auto
      default_cpu_request: 1
      default_cpu_limit: 2
      default_mem_request: 2Gi
      default_mem_limit: 4Gi
      default_ephemeral_request: 1Gi
      default_ephemeral_limit: 10Gi
      containers:
        job:
          env: {ROLE: job}
        helper: {default_cpu_request: 50m, default_cpu_limit: 500m, default_mem_request: 64Mi, default_mem_limit: 512Mi}
        service: {default_mem_limit: 1Gi}
        dind:
          default_mem_request: 1Gi
          env: {DOCKER_DRIVER: overlay2}
        init: {default_ephemeral_request: 100Mi, default_ephemeral_limit: 1Gi}

      enforcement: deny
      max_cpu: 4
      max_mem: 16Gi
      max_ephemeral: 20Gi
      max_pod_cpu: 8
      max_pod_mem: 24Gi
      max_volume_size: 300Gi
      extended_resources:
        nvidia.com/gpu: 1

      node_selector:
        pool: ci
      tolerations:
        - {key: ci-only, operator: Equal, value: "true", effect: NoSchedule}
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, toleration_seconds: 900}
      preferred_node_affinity:
        - weight: 100
          match_expressions:
            - {key: cloud.google.com/gke-spot, operator: In, values: ["true"]}
      priority_class: ci-jobs
      runtime_class: gvisor

      env:
        REGISTRY_MIRROR: https://mirror.example.com
      secrets:
        CACHE_KEY: {secret: build-cache, key: access-key}
        NPM_TOKEN: "{{secret:NPM_TOKEN}}"

      workspace_size: 100Gi
      workspace_storage_class: premium-rwo
      dind_storage_size: 300Gi
      dind_storage_class: premium-rwo
      mounts:
        - {path: /etc/docker/daemon.json, config_map: docker-daemon, sub_path: daemon.json, roles: [dind]}
        - {path: /etc/corporate-ca, secret: corporate-ca, read_only: true}
        - {path: /data, claim: test-data, read_only: true, roles: [job, helper]}

      labels:
        cost-center: platform
      annotations:
        karpenter.sh/do-not-disrupt: "true"
      image_pull_secrets: [registry]
      max_duration: 1h
      termination_grace_seconds: 120

    - name: all-guards
      extends: all-parent
      without: [env.UNWANTED]
      allowed_namespaces: [ci]
      allowed_jobs:
        - requesters: ["system:serviceaccount:ci:gitlab-runner"]
          runner: gitlab
          project_ids: ["42"]
          projects: ["**"]
          refs: [main, "release/*"]
      service_account: release
      pod_security: baseline
      drop_privileged: true
      allow:
        tolerations: [ci-only]
        extended_resources: []
        service_accounts: [release]
        priority_classes: []
        node_name: true
      trial:
        max_mem: 8Gi
        pod_security: restricted
        allow: {tolerations: []}
      required_node_affinity:
        - {key: example.com/trusted, operator: Exists}
      mounts:
        - {path: /dev/shm, empty_dir: {size: 1Gi, memory: true}, roles: [job]}

    - name: all-caches
      caches:
        - name: gradle
          path: /cache/gradle
          size: 20Gi
          storage_class: premium-rwo
          jobs:
            - {requesters: ["system:serviceaccount:ci:gitlab-runner"], runner: gitlab}
          trusted_refs: [main]
          volumes: 4
          max_age: 7d
        - name: layers
          docker: true
          size: 50Gi
          jobs:
            - {requesters: ["system:serviceaccount:ci:gitlab-runner"], runner: gitlab}

    - name: all-retired
      deprecated: use all-fields

    - name: all-parent
      abstract: true
      env: {UNWANTED: dropped}
