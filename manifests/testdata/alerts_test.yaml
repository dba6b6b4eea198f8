rule_files: [../chart/files/alerts.yaml]
tests:
  - name: a healthy server raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="podtailor"}', values: 1x30}
      - {series: 'podtailor_admissions_total{outcome="allowed"}', values: 0+100x30}
      - {series: 'podtailor_admissions_total{outcome="denied"}', values: 0+50x30}
      - {series: podtailor_invalid_profiles, values: 0x30}
      - {series: podtailor_webhook_configurations, values: 3x5 0x10 3x15}
      - {series: podtailor_history_backlog, values: 0x15 500x3 0x12}
      - {series: podtailor_usage_problems, values: 0x15 1x3 0x12}
      - {series: 'up{job="podtailor-usage"}', values: 1x30}
      - {series: podtailor_certificate_expiry_timestamp_seconds, values: 864000x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 25m, exp_samples: []}
  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="podtailor"}', values: 0x30}
      - {series: 'apiserver_admission_webhook_rejection_count{name="pods.podtailor.gocdnext.io", error_type="calling_webhook_error"}', values: 0+1x30}
      - {series: 'podtailor_admissions_total{outcome="allowed"}', values: 0+100x30}
      - {series: 'podtailor_admissions_total{outcome="undecided"}', values: 0+5x30}
      - {series: 'podtailor_admission_duration_seconds_bucket{le="1"}', values: 0+90x30}
      - {series: 'podtailor_admission_duration_seconds_bucket{le="2.5"}', values: 0+100x30}
      - {series: 'podtailor_admission_duration_seconds_bucket{le="+Inf"}', values: 0+100x30}
      - {series: podtailor_invalid_profiles, values: 1x30}
      - {series: podtailor_webhook_configurations, values: 0x30}
      - {series: podtailor_history_backlog, values: 2x30}
      - {series: podtailor_usage_problems, values: 1x30}
      - {series: podtailor_certificate_expiry_timestamp_seconds, values: 86400x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="PodtailorDown"}', value: 1}
          - {labels: '{alertname="PodtailorUnreachable"}', value: 1}
          - {labels: '{alertname="PodtailorCannotDecide"}', value: 1}
          - {labels: '{alertname="PodtailorSlow"}', value: 1}
          - {labels: '{alertname="PodtailorWebhooksMissing"}', value: 1}
          - {labels: '{alertname="PodtailorInvalidProfiles"}', value: 1}
          - {labels: '{alertname="PodtailorHistoryBehind"}', value: 1}
          - {labels: '{alertname="PodtailorCertificateExpiring"}', value: 1}
          - {labels: '{alertname="PodtailorUsageIncomplete"}', value: 1}
