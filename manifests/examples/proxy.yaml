# A proxy with a private CA. The ConfigMap corporate-ca must be in each job
# namespace, and hold the public roots too; trust-manager can keep it there.
apiVersion: v1
kind: ConfigMap
metadata:
  name: proxy
  namespace: podtailor-system
  labels:
    gocdnext.io/runner-profiles: "true"
data:
  profiles.yaml: |
    name: behind-proxy
    env:
      http_proxy: &proxy http://proxy.example.com:3128
      https_proxy: *proxy
      HTTP_PROXY: *proxy
      HTTPS_PROXY: *proxy
      no_proxy: &direct localhost,127.0.0.1,docker,.svc,.cluster.local
      NO_PROXY: *direct
      SSL_CERT_FILE: &bundle /etc/corporate-ca/ca-bundle.crt
      GIT_SSL_CAINFO: *bundle
      NODE_EXTRA_CA_CERTS: *bundle
      REQUESTS_CA_BUNDLE: *bundle
    mounts:
      - {path: /etc/corporate-ca, config_map: corporate-ca, read_only: true}
