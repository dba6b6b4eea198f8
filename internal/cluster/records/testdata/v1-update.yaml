# A record of format version 1. Every later release must read it.
apiVersion: apps/v1
kind: ControllerRevision
metadata:
  name: podtailor-heavy-0123456789-7
  annotations: {gocdnext.io/user-0000000000000001: one, gocdnext.io/user-0000000000000002: two}
revision: 7
data:
  version: 1
  profile: heavy
  number: 7
  action: runner_profile.update
  time: "2026-01-02T03:04:05.678Z"
  cause: {kind: Secret, name: profiles, uid: 00000000-0000-4000-8000-000000000001, resourceVersion: "42"}
  changes:
    - {field: max_mem, old: 8Gi, new: 16Gi}
  state:
    name: heavy
    max_mem: 16Gi
    max_duration: 1h30m
    containers: {dind: {default_cpu_request: 500m}}
    tolerations: [{key: a, operator: Exists}]
    secrets: {TOKEN: (hidden)}
  seals: {key: 0123456789abcdef01234567, values: {TOKEN: 89abcdef0123456789abcdef}}
