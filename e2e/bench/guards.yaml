# Follows profile.yaml, to make a profile that uses every field of access and guards.
allowed_namespaces: [podtailor]
allowed_jobs:
  - {requesters: [admin], runner: gitlab, project_ids: ["42"], projects: ["acme/**"], refs: ["release/*", main]}
service_account: release
pod_security: baseline
drop_privileged: true
allow: {tolerations: [ci-only], extended_resources: [], service_accounts: [], priority_classes: []}
trial: {max_mem: 12Gi, max_pod_cpu: 32, allow: {tolerations: [ci-*]}}
required_node_affinity:
  - {key: example.com/trusted, operator: Exists}
mounts:
  - {path: /dev/shm, empty_dir: {size: 1Gi, memory: true}, roles: [job]}
