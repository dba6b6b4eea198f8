# Make GitLab's cache: work with no object store. The runner keeps a local cache in
# /cache, which otherwise dies with the pod. Create the claim gitlab-cache, ReadWriteMany,
# in the job namespace, and set cache_dir = "/cache" under [[runners]].
#
# Every job with this profile can read and write every project's cache.
# The mount is tested on a real API server; no real runner has restored a cache from it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: gitlab-cache
  namespace: podtailor-system
  labels:
    gocdnext.io/runner-profiles: "true"
data:
  profiles.yaml: |
    name: gitlab-cache
    mounts:
      - {path: /cache, claim: gitlab-cache, roles: [job, helper]}
