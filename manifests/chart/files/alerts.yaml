groups:
  - name: podtailor
    rules:
      - alert: PodtailorDown
        expr: absent(up{job="podtailor"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No podtailor replica is up, so job pods cannot be created.
      - alert: PodtailorUnreachable
        expr: sum(rate(apiserver_admission_webhook_rejection_count{name=~".*podtailor.gocdnext.io", error_type="calling_webhook_error"}[5m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The API server fails to call podtailor. Run podtailor doctor.
      - alert: PodtailorWebhooksMissing
        expr: max(podtailor_webhook_configurations) < 3
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: podtailor is up, but its webhook configurations are gone, so job pods are not shaped or guarded. Run helm upgrade.
      - alert: PodtailorCannotDecide
        expr: sum(rate(podtailor_admissions_total{outcome="undecided"}[5m])) / sum(rate(podtailor_admissions_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: podtailor answers over 1% of reviews with 503. Its log gives the cause.
      - alert: PodtailorSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(podtailor_admission_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The slowest 1% of podtailor's reviews take over a second.
      - alert: PodtailorInvalidProfiles
        expr: max(podtailor_invalid_profiles) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An invalid profile is refusing its pods. podtailor doctor names it.
      - alert: PodtailorHistoryBehind
        expr: max(podtailor_history_backlog) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Profile changes are not reaching podtailor's history. Its log gives the cause.
      - alert: PodtailorUsageIncomplete
        expr: max(podtailor_usage_problems) > 0 or max(up{job="podtailor-usage"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: podtailor's collector is down, or cannot measure or record some runs. podtailor doctor gives the cause.
      - alert: PodtailorCertificateExpiring
        expr: min(podtailor_certificate_expiry_timestamp_seconds) - time() < 3 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: podtailor's serving certificate expires within three days, or a replica has none.
