# Start each of GitLab's jobs with what the last job of its project left. No project sees another's files,
# and no other branch sees those of main. Set the chart's caches.namespaces to [ci]. docs/caches.md has the rest.
apiVersion: v1
kind: ConfigMap
metadata:
  name: cached
  namespace: podtailor-system
  labels:
    gocdnext.io/runner-profiles: "true"
data:
  profiles.yaml: |
    name: cached
    env: {XDG_CACHE_HOME: /cache/home}
    caches:
      - name: home
        path: /cache/home
        size: 10Gi
        jobs:
          - {requesters: ["system:serviceaccount:ci:gitlab-runner"], runner: gitlab}
        trusted_refs: [main]
