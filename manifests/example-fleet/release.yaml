name: release
extends: base
allowed_namespaces: [ci]
default_mem_limit: 2Gi
max_cpu: 2
max_mem: 4Gi
secrets:
  SIGNING_KEY: {secret: release-creds, key: key}
