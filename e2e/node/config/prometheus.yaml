scrape_configs:
  - job_name: cadvisor
    scrape_interval: 10s
    scheme: https
    metrics_path: /metrics/cadvisor
    tls_config: {ca_file: node.crt, cert_file: node.crt, key_file: node.key}
    static_configs: [{targets: ["127.0.0.1:10250"]}]
