# Image builds, on a pool of their own.
- name: dind-amd64
  extends: [base, amd64]
  default_cpu_request: 500m
  default_mem_limit: 2Gi
  max_cpu: 4
  max_mem: 8Gi
  env: {DOCKER_HOST: "tcp://docker:2376"}
  containers:
    dind: {default_cpu_request: 2, default_mem_request: 4Gi}
  node_selector: {pool: builds}
  tolerations: [{key: builds-only, operator: Exists, effect: NoSchedule}]
  dind_storage_size: 100Gi
  dind_storage_class: premium-rwo
- {name: dind-arm64, extends: [dind-amd64, arm64]}
