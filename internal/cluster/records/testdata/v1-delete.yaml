# A record of format version 1. Every later release must read it.
apiVersion: apps/v1
kind: ControllerRevision
metadata:
  name: podtailor-retired-0123456789-2
  namespace: podtailor-system
  labels: {app.kubernetes.io/managed-by: podtailor, gocdnext.io/history-of: retired}
  annotations: {gocdnext.io/user-8c6976e5b5410415: admin}
revision: 2
data:
  version: 1
  profile: retired
  number: 2
  action: runner_profile.delete
  time: "2020-01-02T03:04:05Z"
  cause: {kind: ConfigMap, name: profiles, uid: 00000000-0000-4000-8000-000000000001, resourceVersion: "42", deleted: true}
  changes:
    - {field: max_mem, old: 8Gi}
    - {field: name, old: retired}
