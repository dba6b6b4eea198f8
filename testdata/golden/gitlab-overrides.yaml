apiVersion: v1
kind: Pod
metadata:
  annotations:
    gocdnext.io/applied: all-fields@493c99ae82
    job.runner.gitlab.com/before_sha: "0000000000000000000000000000000000000000"
    job.runner.gitlab.com/id: "1001"
    job.runner.gitlab.com/name: build
    job.runner.gitlab.com/ref: main
    job.runner.gitlab.com/sha: "1111111111111111111111111111111111111111"
    job.runner.gitlab.com/timeout: 1h0m0s
    job.runner.gitlab.com/url: https://gitlab.example.com/acme/demo/-/jobs/1001
    karpenter.sh/do-not-disrupt: "true"
    project.runner.gitlab.com/id: "42"
  labels:
    cost-center: platform
    gocdnext.io/profile: all-fields
    job.runner.gitlab.com/pod: runner-labrunner-project-42-concurrent-0
    manager.runner.gitlab.com/id-short: labrunner
    manager.runner.gitlab.com/name: k8s
    pod: runner-labrunner-project-42-concurrent-0
    project.runner.gitlab.com/id: "42"
    project.runner.gitlab.com/name: demo
    project.runner.gitlab.com/namespace: acme
    project.runner.gitlab.com/namespace-id: "7"
    project.runner.gitlab.com/root-namespace: acme
  name: runner-labrunner-project-42-concurrent-0-ej3lsanu
  namespace: ci
spec:
  activeDeadlineSeconds: 3600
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
    - "true"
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
    - name: FF_USE_POD_ACTIVE_DEADLINE_SECONDS
      value: "true"
    - name: CI_JOB_IMAGE
      value: alpine:3.20
    - name: CI_BUILDS_DIR
      value: /builds
    - name: CI_PROJECT_DIR
      value: /builds/acme/demo
    - name: CI_CONCURRENT_ID
      value: "0"
    - name: CI_CONCURRENT_PROJECT_ID
      value: "0"
    - name: CI_SERVER
      value: "yes"
    - name: CI_JOB_STATUS
      value: running
    - name: CI_JOB_TIMEOUT
      value: "3600"
    - name: CI
      value: "true"
    - name: CI_JOB_ID
      value: "1001"
    - name: CI_PIPELINE_ID
      value: "500"
    - name: CI_PROJECT_PATH
      value: acme/demo
    - name: CI_PROJECT_NAMESPACE
      value: acme
    - name: CI_PROJECT_NAMESPACE_ID
      value: "7"
    - name: CI_PROJECT_ROOT_NAMESPACE
      value: acme
    - name: KUBERNETES_MEMORY_LIMIT
      value: 16Gi
    - name: KUBERNETES_CPU_REQUEST
      value: "3"
    - name: CI_DISPOSABLE_ENVIRONMENT
      value: "true"
    - name: CI_RUNNER_VERSION
      value: 18.5.0
    - name: CI_RUNNER_REVISION
      value: bda84871
    - name: CI_RUNNER_EXECUTABLE_ARCH
      value: linux/amd64
    - name: RUNNER_TEMP_PROJECT_DIR
      value: /builds/acme/demo.tmp
    image: alpine:3.20
    name: build
    resources:
      limits:
        cpu: "3"
        ephemeral-storage: 10Gi
        memory: 16Gi
        nvidia.com/gpu: "1"
      requests:
        cpu: "3"
        ephemeral-storage: 1Gi
        memory: 16Gi
        nvidia.com/gpu: "1"
    securityContext:
      capabilities:
        drop:
        - NET_RAW
    stdin: true
    volumeMounts:
    - mountPath: /scripts-42-1001
      name: scripts
    - mountPath: /logs-42-1001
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
    - "true"
    env:
    - name: REGISTRY_MIRROR
      value: https://mirror.example.com
    image: registry.gitlab.com/gitlab-org/gitlab-runner/gitlab-runner-helper:x86_64-v18.5.0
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
    - mountPath: /scripts-42-1001
      name: scripts
    - mountPath: /logs-42-1001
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
    - "true"
    env:
    - name: REGISTRY_MIRROR
      value: https://mirror.example.com
    image: registry.gitlab.com/gitlab-org/gitlab-runner/gitlab-runner-helper:x86_64-v18.5.0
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
    - mountPath: /scripts-42-1001
      name: scripts
    - mountPath: /logs-42-1001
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
