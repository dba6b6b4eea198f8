# The work that every arm does. native-policy.yaml is the same as CEL policies.
name: gradle-heavy
default_cpu_request: 1
default_cpu_limit: 4
default_mem_request: 4Gi
default_mem_limit: 8Gi
max_cpu: 8
max_mem: 16Gi
env:
  CACHE_BUCKET: ci-cache
  CACHE_REGION: europe-west1
  GRADLE_OPTS: -Xmx3g -Dorg.gradle.daemon=false
  GRADLE_USER_HOME: /builds/.gradle
  REGISTRY_MIRROR: mirror.test
secrets:
  CACHE_ACCESS_KEY: {secret: gradle-heavy, key: access-key}
  CACHE_SECRET_KEY: {secret: gradle-heavy, key: secret-key}
node_selector: {pool: gradle}
tolerations:
  - {key: gradle-only, value: "true", effect: NoSchedule}
preferred_node_affinity:
  - weight: 100
    match_expressions:
      - {key: cloud.google.com/gke-spot, operator: In, values: ["true"]}
workspace_size: 100Gi
workspace_storage_class: premium-rwo
