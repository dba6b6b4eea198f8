apiVersion: v1
kind: Pod
metadata:
  annotations:
    buildkite.com/build-branch: main
    buildkite.com/build-url: https://buildkite.example.com/acme/demo/builds/12
    buildkite.com/job-priority: "0"
    buildkite.com/pipeline-slug: demo
    cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
    gocdnext.io/applied: all-fields@493c99ae82
    karpenter.sh/do-not-disrupt: "true"
  finalizers:
  - batch.kubernetes.io/job-tracking
  generateName: buildkite-0190aaaa-bbbb-4ccc-8ddd-eeeeeeeeeeee-
  labels:
    batch.kubernetes.io/controller-uid: 00000000-0000-4000-8000-000000000001
    batch.kubernetes.io/job-name: buildkite-0190aaaa-bbbb-4ccc-8ddd-eeeeeeeeeeee
    buildkite.com/controller-id: agent-stack-k8s
    buildkite.com/job-uuid: 0190aaaa-bbbb-4ccc-8ddd-eeeeeeeeeeee
    controller-uid: 00000000-0000-4000-8000-000000000001
    cost-center: platform
    gocdnext.io/profile: all-fields
    job-name: buildkite-0190aaaa-bbbb-4ccc-8ddd-eeeeeeeeeeee
    tag.buildkite.com/queue: kubernetes
  namespace: ci
  ownerReferences:
  - apiVersion: batch/v1
    blockOwnerDeletion: true
    controller: true
    kind: Job
    name: buildkite-0190aaaa-bbbb-4ccc-8ddd-eeeeeeeeeeee
    uid: 00000000-0000-4000-8000-000000000001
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
    - name: BUILDKITE_BOOTSTRAP_PHASES
      value: plugin,command
    - name: BUILDKITE_COMMAND
      value: "true"
    - name: BUILDKITE_CONTAINER_ID
      value: "1"
    image: node:22
    name: container-0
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
    volumeMounts:
    - mountPath: /workspace
      name: workspace
      subPath: podtailor-root
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
      readOnly: true
    - mountPath: /data
      name: podtailor-f261679ae1
      readOnly: true
    workingDir: /workspace
  - args:
    - start
    env:
    - name: REGISTRY_MIRROR
      value: https://mirror.example.com
    - name: BUILDKITE_KUBERNETES_EXEC
      value: "true"
    - name: BUILDKITE_CONTAINER_COUNT
      value: "2"
    - name: BUILDKITE_BUILD_PATH
      value: /workspace/build
    - name: BUILDKITE_AGENT_TOKEN
      valueFrom:
        secretKeyRef:
          key: BUILDKITE_AGENT_TOKEN
          name: buildkite-agent
    - name: BUILDKITE_AGENT_ACQUIRE_JOB
      value: 0190aaaa-bbbb-4ccc-8ddd-eeeeeeeeeeee
    image: ghcr.io/buildkite/agent:3
    name: agent
    resources:
      limits:
        cpu: 500m
        ephemeral-storage: 20Gi
        memory: 512Mi
      requests:
        cpu: 50m
        ephemeral-storage: "0"
        memory: 64Mi
    volumeMounts:
    - mountPath: /workspace
      name: workspace
      subPath: podtailor-root
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
      readOnly: true
    - mountPath: /data
      name: podtailor-f261679ae1
      readOnly: true
    workingDir: /workspace
  - command:
    - sh
    - -c
    - "true"
    env:
    - name: REGISTRY_MIRROR
      value: https://mirror.example.com
    - name: BUILDKITE_BOOTSTRAP_PHASES
      value: plugin,checkout
    - name: BUILDKITE_CONTAINER_ID
      value: "0"
    image: ghcr.io/buildkite/agent:3
    name: checkout
    resources:
      limits:
        cpu: 500m
        ephemeral-storage: 20Gi
        memory: 512Mi
      requests:
        cpu: 50m
        ephemeral-storage: "0"
        memory: 64Mi
    volumeMounts:
    - mountPath: /workspace
      name: workspace
      subPath: podtailor-root
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
      readOnly: true
    - mountPath: /data
      name: podtailor-f261679ae1
      readOnly: true
    workingDir: /workspace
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
    image: ghcr.io/buildkite/agent:3
    name: copy-agent
    resources:
      limits:
        cpu: "4"
        ephemeral-storage: 1Gi
        memory: 16Gi
      requests:
        cpu: "0"
        ephemeral-storage: 100Mi
        memory: "0"
    volumeMounts:
    - mountPath: /workspace
      name: workspace
      subPath: podtailor-root
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
      readOnly: true
  - command:
    - sh
    - -c
    - "true"
    env:
    - name: REGISTRY_MIRROR
      value: https://mirror.example.com
    image: node:22
    name: imagecheck-0
    resources:
      limits:
        cpu: 200m
        ephemeral-storage: 1Gi
        memory: 128Mi
      requests:
        cpu: 100m
        ephemeral-storage: 100Mi
        memory: 64Mi
    volumeMounts:
    - mountPath: /workspace
      name: workspace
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
    name: workspace
  - name: podtailor-ac1cbe6b9c
    secret:
      secretName: corporate-ca
  - name: podtailor-f261679ae1
    persistentVolumeClaim:
      claimName: test-data
