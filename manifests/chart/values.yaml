# No image is published: build and push your own with `make image`.
image:
  repository: podtailor
  # Empty means the chart's appVersion.
  tag: ""
  # Such as sha256:0123..., to pin the image. It is used in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Profiles, in gocdnext's format. One removed from this list is deleted.
# Helm rewrites bare 010, 1.10 and yes before the chart sees them, so quote such values.
runnerProfiles: []

# The fleet baseline: placement for every job pod, beneath any profile's.
agent:
  jobNodeSelector: {}
  jobTolerations: []

# Where profiles' secrets may be copied: names of existing namespaces, or ["*"].
# The server gets rights to Secrets in these, and nowhere else but its own namespace.
secretNamespaces: []

# Ends every refusal and every remedy, so that a job's author knows where to ask: a wiki page or a chat channel.
helpURL: ""

caches:
  # Where jobs get the caches of their profiles: names of existing namespaces, or ["*"].
  # The server gets rights to claims in these, may read their pods, and may read StorageClasses.
  namespaces: []

prune:
  # Deletes stale job pods in namespaces annotated gocdnext.io/prune-after,
  # and grants the right to list and delete pods.
  enabled: false

usage:
  # Runs the collector, which records every job pod and what it used, for `podtailor usage` and `sizing: auto`.
  # It may list pods, nodes and ARC's runners, and read kubelets' metrics. It makes the namespace <release namespace>-usage.
  enabled: false
  # Keeps the record on a claim, which outlives the release. With neither this nor PostgreSQL, a restart empties it.
  persistence:
    enabled: false
    # A pod takes under 1 KB. When the disk is full, the oldest go first.
    size: 5Gi
    # Empty means the cluster's default.
    storageClass: ""
  # Keeps the record in PostgreSQL, in place of the claim. The key of this Secret holds the URL.
  postgres:
    secret: ""
    key: url
  retentionDays: 400
  # The currency, prices and teams, as in a costs file.
  costs: {}
  # Writes Warning events on job pods that wait, near a limit or are killed. GitLab prints them when a job fails.
  # It grants the collector the right to create events.
  events: false
  # Serves a page for each job, behind the Service podtailor-page. Anyone who has a job's link can read that page.
  page:
    # Where a job's author reaches that Service, such as https://jobs.example.com. Jobs get PODTAILOR_JOB_URL.
    url: ""
    # An Ingress for the host and path of that URL.
    ingress:
      enabled: false
      className: ""
      annotations: {}
      # The Secret with the host's certificate. Empty leaves TLS to the controller.
      tlsSecret: ""
  # Asks this Prometheus for cAdvisor's series, in place of the kubelets.
  prometheusURL: ""
  prometheus:
    # A Secret with the key token, or with the keys username and password.
    secret: ""
    # Such as {X-Scope-OrgID: ci}. They show in the pod's arguments, so they are not for secrets.
    headers: {}
    # A ConfigMap whose key ca.crt holds the CA that signed Prometheus' certificate. Empty means the public ones.
    caConfigMap: ""
  # For kubelets whose certificates the cluster's CA has not signed.
  kubeletInsecureTLS: false
  # Empty means requests of 50m and 64Mi, and a limit of 256Mi.
  resources: {}

webhook:
  # Fail refuses job pods while no replica answers. Ignore admits them unshaped and uncapped.
  failurePolicy: Fail
  timeoutSeconds: 5
  # Limits the pod webhooks to some namespaces, to roll out a few at a time.
  namespaceSelector: {}
  # Has podtailor called before other webhooks, so that Istio, Kueue and the like see what a profile adds.
  # A profile label that another webhook adds then comes too late. From 0.2.0, upgrade first and turn this on afterwards.
  runFirst: false
  # For all the webhook configurations. They always get admissions.enforcer/disabled: "true", for AKS, unless it is given here.
  annotations: {}

# For clusters whose API server cannot reach a pod's own address, such as EKS with an overlay network.
# Each replica then takes these ports on a node of its own, and a rollout stops an old replica before it starts a new one.
hostNetwork: false
ports:
  webhook: 9443
  metrics: 8080
  probes: 8081

# Closes every port of podtailor's pods but those of the webhook, the metrics and the jobs' pages. It has no effect on the host's network.
networkPolicy:
  enabled: false
  # Who may reach each, as NetworkPolicy peers, such as [{ipBlock: {cidr: 172.16.0.0/28}}] for the API server. Empty means anyone.
  webhookFrom: []
  metricsFrom: []
  pageFrom: []
  # NetworkPolicy egress rules. Empty leaves egress alone. They must allow the API server, and what the collector reads.
  egress: []

certificates:
  # self-managed needs nothing else. cert-manager needs cert-manager and its cainjector.
  mode: self-managed
  # Empty means a year for the CA (ten with cert-manager) and 30 days for the certificate.
  caLifetime: ""
  certLifetime: ""

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor:
    enabled: false
    labels: {}
  rules:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

# The server's own pods.
replicas: 2
nodeSelector: {}
tolerations: []
affinity: {}
# Empty spreads the replicas over nodes and zones where it can.
topologySpreadConstraints: []
priorityClassName: ""
resources:
  requests:
    cpu: 100m
    memory: 64Mi
  limits:
    memory: 256Mi
podLabels: {}
podAnnotations: {}
logLevel: info
extraArgs: []

# Renders the Namespace too, for tools that apply plain manifests.
createNamespace: false
