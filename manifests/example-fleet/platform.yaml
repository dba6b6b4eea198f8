# The general sizes, and the runners that cannot choose one for each job.
- name: default
  extends: base
  default_cpu_request: 500m
  default_mem_limit: 1Gi
  max_cpu: 4
  max_mem: 16Gi
- {name: arc, extends: base, default_cpu_request: 1, default_mem_limit: 4Gi, max_mem: 8Gi}
- {name: tekton, extends: base, default_cpu_request: 1, default_mem_limit: 2Gi, max_mem: 8Gi}

- name: small-amd64
  extends: [base, amd64]
  default_cpu_request: 1
  default_mem_request: 2Gi
  default_mem_limit: 2Gi
  max_cpu: 2
  max_mem: 4Gi
- {name: small-arm64, extends: [small-amd64, arm64]}

- name: medium-amd64
  extends: [base, amd64]
  default_cpu_request: 2
  default_mem_request: 4Gi
  default_mem_limit: 4Gi
  max_cpu: 4
  max_mem: 8Gi
- {name: medium-arm64, extends: [medium-amd64, arm64]}

- name: large-amd64
  extends: [base, amd64]
  default_cpu_request: 4
  default_mem_request: 8Gi
  default_mem_limit: 8Gi
  max_cpu: 8
  max_mem: 16Gi
- {name: large-arm64, extends: [large-amd64, arm64]}

- name: xlarge-amd64
  extends: [base, amd64]
  default_cpu_request: 16
  default_mem_request: 32Gi
  default_mem_limit: 32Gi
  max_cpu: 32
  max_mem: 64Gi
- {name: xlarge-arm64, extends: [xlarge-amd64, arm64]}
