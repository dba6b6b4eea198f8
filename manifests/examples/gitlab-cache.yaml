# Make GitLab's cache: work with no object store. The runner keeps a local cache in
# /cache, which otherwise dies with the pod. Create the claim gitlab-cache, ReadWriteMany,
# in the job namespace, and set cache_dir = "/cache" under [[runners]].
#
# A new disk is writable by root alone. If the runner's jobs do not run as root, also set
# fs_group under [runners.kubernetes.pod_security_context]. Without it nothing is
# cached, and the jobs still pass.
#
# Every job with this profile can read and write every project's cache.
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
