apiVersion: v1
kind: Pod
metadata:
  annotations:
    gocdnext.io/applied: all-fields@493c99ae82
    job.runner.gitlab.com/before_sha: "0000000000000000000000000000000000000000"
    job.runner.gitlab.com/id: "514582136"
    job.runner.gitlab.com/name: test 1/3
    job.runner.gitlab.com/ref: main
    job.runner.gitlab.com/sha: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    job.runner.gitlab.com/timeout: 15m0s
    job.runner.gitlab.com/url: https://gitlab.example.com/web/shop/-/jobs/514582136
    karpenter.sh/do-not-disrupt: "true"
    project.runner.gitlab.com/id: "5385"
  labels:
    cost-center: platform
    gocdnext.io/profile: all-fields
    job.runner.gitlab.com/pod: runner-labrunner-project-5385-concurrent-0
    manager.runner.gitlab.com/id-short: labrunner
    manager.runner.gitlab.com/name: shared
    pod: runner-labrunner-project-5385-concurrent-0
    project.runner.gitlab.com/id: "5385"
    project.runner.gitlab.com/name: shop
    project.runner.gitlab.com/namespace: web
    project.runner.gitlab.com/namespace-id: ""
    project.runner.gitlab.com/root-namespace: web
  name: runner-labrunner-project-5385-concurrent-0-rvd4s112
  namespace: sz
spec:
  activeDeadlineSeconds: 901
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
      - preference:
          matchExpressions:
          - key: cloud.google.com/gke-spot
            operator: In
            values:
            - "true"
        weight: 100
  containers:
  - command:
    - sh
    - -c
    - "if [ -x /usr/local/bin/bash ]; then\n\texec /usr/local/bin/bash \nelif [ -x
      /usr/bin/bash ]; then\n\texec /usr/bin/bash \nelif [ -x /bin/bash ]; then\n\texec
      /bin/bash \nelif [ -x /usr/local/bin/sh ]; then\n\texec /usr/local/bin/sh \nelif
      [ -x /usr/bin/sh ]; then\n\texec /usr/bin/sh \nelif [ -x /bin/sh ]; then\n\texec
      /bin/sh \nelif [ -x /busybox/sh ]; then\n\texec /busybox/sh \nelse\n\techo shell
      not found\n\texit 1\nfi\n\n"
    env:
    - name: CACHE_KEY
      valueFrom:
        secretKeyRef:
          key: access-key
          name: build-cache
    - name: NPM_TOKEN
      valueFrom:
        secretKeyRef:
          key: NPM_TOKEN
          name: podtailor-all-fields-b6ebb5be9e
    - name: REGISTRY_MIRROR
      value: https://mirror.example.com
    - name: ROLE
      value: job
    - name: FF_TEST_FEATURE
      value: "false"
    - name: FF_NETWORK_PER_BUILD
      value: "false"
    - name: FF_USE_LEGACY_KUBERNETES_EXECUTION_STRATEGY
      value: "false"
    - name: FF_USE_DIRECT_DOWNLOAD
      value: "true"
    - name: FF_USE_FASTZIP
      value: "false"
    - name: FF_DISABLE_UMASK_FOR_DOCKER_EXECUTOR
      value: "false"
    - name: FF_ENABLE_BASH_EXIT_CODE_CHECK
      value: "false"
    - name: FF_USE_WINDOWS_LEGACY_PROCESS_STRATEGY
      value: "false"
    - name: FF_USE_LEGACY_BASH_EVAL
      value: "false"
    - name: FF_USE_POWERSHELL_PATH_RESOLVER
      value: "false"
    - name: FF_USE_DYNAMIC_TRACE_FORCE_SEND_INTERVAL
      value: "false"
    - name: FF_SCRIPT_SECTIONS
      value: "false"
    - name: FF_ENABLE_JOB_CLEANUP
      value: "false"
    - name: FF_KUBERNETES_HONOR_ENTRYPOINT
      value: "false"
    - name: FF_POSIXLY_CORRECT_ESCAPES
      value: "false"
    - name: FF_RESOLVE_FULL_TLS_CHAIN
      value: "false"
    - name: FF_DISABLE_POWERSHELL_STDIN
      value: "false"
    - name: FF_USE_POD_ACTIVE_DEADLINE_SECONDS
      value: "true"
    - name: FF_USE_ADVANCED_POD_SPEC_CONFIGURATION
      value: "false"
    - name: FF_SECRET_RESOLVING_FAILS_IF_MISSING
      value: "true"
    - name: FF_PRINT_POD_EVENTS
      value: "false"
    - name: FF_USE_GIT_BUNDLE_URIS
      value: "true"
    - name: FF_USE_GIT_NATIVE_CLONE
      value: "false"
    - name: FF_USE_DUMB_INIT_WITH_KUBERNETES_EXECUTOR
      value: "false"
    - name: FF_USE_INIT_WITH_DOCKER_EXECUTOR
      value: "false"
    - name: FF_LOG_IMAGES_CONFIGURED_FOR_JOB
      value: "false"
    - name: FF_USE_DOCKER_AUTOSCALER_DIAL_STDIO
      value: "true"
    - name: FF_CLEAN_UP_FAILED_CACHE_EXTRACT
      value: "false"
    - name: FF_USE_WINDOWS_JOB_OBJECT
      value: "false"
    - name: FF_TIMESTAMPS
      value: "true"
    - name: FF_DISABLE_AUTOMATIC_TOKEN_ROTATION
      value: "false"
    - name: FF_USE_LEGACY_GCS_CACHE_ADAPTER
      value: "false"
    - name: FF_DISABLE_UMASK_FOR_KUBERNETES_EXECUTOR
      value: "false"
    - name: FF_USE_LEGACY_S3_CACHE_ADAPTER
      value: "false"
    - name: FF_GIT_URLS_WITHOUT_TOKENS
      value: "false"
    - name: FF_WAIT_FOR_POD_TO_BE_REACHABLE
      value: "false"
    - name: FF_MASK_ALL_DEFAULT_TOKENS
      value: "true"
    - name: FF_EXPORT_HIGH_CARDINALITY_METRICS
      value: "false"
    - name: FF_USE_FLEETING_ACQUIRE_HEARTBEATS
      value: "false"
    - name: FF_USE_EXPONENTIAL_BACKOFF_STAGE_RETRY
      value: "true"
    - name: FF_USE_ADAPTIVE_REQUEST_CONCURRENCY
      value: "true"
    - name: FF_USE_GITALY_CORRELATION_ID
      value: "true"
    - name: FF_USE_GIT_PROACTIVE_AUTH
      value: "false"
    - name: FF_HASH_CACHE_KEYS
      value: "false"
    - name: FF_ENABLE_JOB_INPUTS_INTERPOLATION
      value: "true"
    - name: FF_USE_JOB_ROUTER
      value: "false"
    - name: FF_SCRIPT_TO_STEP_MIGRATION
      value: "false"
    - name: FF_USE_PARALLEL_CACHE_TRANSFER
      value: "false"
    - name: FF_USE_PARALLEL_ARTIFACT_TRANSFER
      value: "false"
    - name: FF_CONCRETE
      value: "false"
    - name: FF_SUSPENDABLE_ENVIRONMENTS
      value: "false"
    - name: FF_USE_NATIVE_CONTAINER_STOP
      value: "false"
    - name: CI_JOB_IMAGE
      value: example.com/job:1
    - name: CI_RUNNER_SHORT_TOKEN
      value: labrunner
    - name: CI_BUILDS_DIR
      value: /builds
    - name: CI_PROJECT_DIR
      value: /builds/web/shop
    - name: CI_CONCURRENT_ID
      value: "0"
    - name: CI_CONCURRENT_PROJECT_ID
      value: "0"
    - name: CI_SERVER
      value: "yes"
    - name: CI_JOB_STATUS
      value: running
    - name: CI_JOB_TIMEOUT
      value: "900"
    - name: CI
      value: "true"
    - name: CI_JOB_ID
      value: "514582136"
    - name: CI_JOB_NAME
      value: test 1/3
    - name: CI_PROJECT_ID
      value: "5385"
    - name: CI_PROJECT_PATH
      value: web/shop
    - name: CI_PROJECT_NAME
      value: shop
    - name: CI_PROJECT_NAMESPACE
      value: web
    - name: CI_PROJECT_ROOT_NAMESPACE
      value: web
    - name: CI_COMMIT_REF_NAME
      value: main
    - name: CI_PROJECT_URL
      value: https://gitlab.example.com/web/shop
    - name: CI_JOB_URL
      value: https://gitlab.example.com/web/shop/-/jobs/514582136
    - name: GIT_STRATEGY
      value: none
    - name: CI_DISPOSABLE_ENVIRONMENT
      value: "true"
    - name: CI_RUNNER_VERSION
      value: 19.3.0
    - name: CI_RUNNER_REVISION
      value: HEAD
    - name: CI_RUNNER_EXECUTABLE_ARCH
      value: linux/amd64
    - name: RUNNER_TEMP_PROJECT_DIR
      value: /builds/web/shop.tmp
    image: example.com/job:1
    imagePullPolicy: Never
    name: build
    resources:
      limits:
        cpu: "2"
        ephemeral-storage: 10Gi
        memory: 4Gi
        nvidia.com/gpu: "1"
      requests:
        cpu: "1"
        ephemeral-storage: 1Gi
        memory: 2Gi
        nvidia.com/gpu: "1"
    securityContext:
      capabilities:
        drop:
        - NET_RAW
    stdin: true
    volumeMounts:
    - mountPath: /scripts-5385-514582136
      name: scripts
    - mountPath: /logs-5385-514582136
      name: logs
    - mountPath: /builds
      name: repo
      subPath: podtailor-root
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
      readOnly: true
    - mountPath: /data
      name: podtailor-f261679ae1
      readOnly: true
  - command:
    - sh
    - -c
    - "if [ -x /usr/local/bin/bash ]; then\n\texec /usr/local/bin/bash \nelif [ -x
      /usr/bin/bash ]; then\n\texec /usr/bin/bash \nelif [ -x /bin/bash ]; then\n\texec
      /bin/bash \nelif [ -x /usr/local/bin/sh ]; then\n\texec /usr/local/bin/sh \nelif
      [ -x /usr/bin/sh ]; then\n\texec /usr/bin/sh \nelif [ -x /bin/sh ]; then\n\texec
      /bin/sh \nelif [ -x /busybox/sh ]; then\n\texec /busybox/sh \nelse\n\techo shell
      not found\n\texit 1\nfi\n\n"
    env:
    - name: REGISTRY_MIRROR
      value: https://mirror.example.com
    image: example.com/gitlab-runner-helper:x86_64-v19.3.0
    imagePullPolicy: Never
    name: helper
    resources:
      limits:
        cpu: 500m
        ephemeral-storage: 20Gi
        memory: 512Mi
      requests:
        cpu: 50m
        ephemeral-storage: "0"
        memory: 64Mi
    securityContext:
      capabilities:
        drop:
        - NET_RAW
    stdin: true
    volumeMounts:
    - mountPath: /scripts-5385-514582136
      name: scripts
    - mountPath: /logs-5385-514582136
      name: logs
    - mountPath: /builds
      name: repo
      subPath: podtailor-root
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
      readOnly: true
    - mountPath: /data
      name: podtailor-f261679ae1
      readOnly: true
  dnsPolicy: ClusterFirst
  imagePullSecrets:
  - name: registry
  initContainers:
  - command:
    - sh
    - -c
    - touch /logs-5385-514582136/output.log && (chmod 777 /logs-5385-514582136/output.log
      || exit 0)
    env:
    - name: REGISTRY_MIRROR
      value: https://mirror.example.com
    image: example.com/gitlab-runner-helper:x86_64-v19.3.0
    imagePullPolicy: Never
    name: init-permissions
    resources:
      limits:
        cpu: "4"
        ephemeral-storage: 1Gi
        memory: 16Gi
      requests:
        cpu: "0"
        ephemeral-storage: 100Mi
        memory: "0"
    securityContext:
      capabilities:
        drop:
        - NET_RAW
    volumeMounts:
    - mountPath: /scripts-5385-514582136
      name: scripts
    - mountPath: /logs-5385-514582136
      name: logs
    - mountPath: /builds
      name: repo
      subPath: podtailor-root
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
      readOnly: true
  nodeSelector:
    fleet: runners
    pool: ci
  priorityClassName: ci-jobs
  restartPolicy: Never
  runtimeClassName: gvisor
  securityContext:
    fsGroup: 1000
    fsGroupChangePolicy: OnRootMismatch
  terminationGracePeriodSeconds: 120
  tolerations:
  - key: fleet
    operator: Exists
  - effect: NoSchedule
    key: ci-only
    operator: Equal
    value: "true"
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 900
  volumes:
  - ephemeral:
      volumeClaimTemplate:
        metadata: {}
        spec:
          accessModes:
          - ReadWriteOnce
          resources:
            requests:
              storage: 100Gi
          storageClassName: premium-rwo
    name: repo
  - emptyDir: {}
    name: scripts
  - emptyDir: {}
    name: logs
  - name: podtailor-ac1cbe6b9c
    secret:
      secretName: corporate-ca
  - name: podtailor-f261679ae1
    persistentVolumeClaim:
      claimName: test-data
status: {}
