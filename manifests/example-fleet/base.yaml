# What every profile inherits, and the parts that teams can add.
- name: base
  abstract: true
  env:
    http_proxy: &proxy http://proxy2.acme.example:3128
    https_proxy: *proxy
    HTTP_PROXY: *proxy
    HTTPS_PROXY: *proxy
    NO_PROXY: localhost,127.0.0.1,docker,.svc
    SSL_CERT_FILE: /etc/corporate-ca/ca.crt
  mounts:
    - {path: /etc/corporate-ca, config_map: corporate-ca, read_only: true}
  node_selector: {pool: ci}
  tolerations:
    - {key: cloud.google.com/gke-spot, operator: Exists, effect: NoSchedule}
  preferred_node_affinity:
    - weight: 100
      match_expressions: [{key: cloud.google.com/gke-spot, operator: In, values: ["true"]}]
  containers:
    helper: {default_cpu_request: 50m, default_mem_request: 64Mi, default_mem_limit: 512Mi}
    service: {default_cpu_request: 100m, default_mem_request: 256Mi, default_mem_limit: 1Gi}

- {name: amd64, abstract: true, node_selector: {kubernetes.io/arch: amd64}}
- {name: arm64, abstract: true, node_selector: {kubernetes.io/arch: arm64}}
