apiVersion: v1
kind: Pod
metadata:
  annotations:
    gocdnext.io/applied: all-fields@493c99ae82
    karpenter.sh/do-not-disrupt: "true"
    pipeline.tekton.dev/affinity-assistant: affinity-assistant-0a1b2c3d4e
    pipeline.tekton.dev/release: 3ee1745
  labels:
    app.kubernetes.io/managed-by: tekton-pipelines
    cost-center: platform
    gocdnext.io/profile: all-fields
    tekton.dev/memberOf: tasks
    tekton.dev/pipeline: ci
    tekton.dev/pipelineRun: ci-run
    tekton.dev/pipelineTask: build
    tekton.dev/task: build
    tekton.dev/taskRun: ci-run-build
    tekton.dev/taskRunUID: 00000000-0000-4000-8000-000000000001
  name: ci-run-build-pod
  namespace: ci
  ownerReferences:
  - apiVersion: tekton.dev/v1
    blockOwnerDeletion: true
    controller: true
    kind: TaskRun
    name: ci-run-build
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
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: affinity-assistant
            app.kubernetes.io/instance: affinity-assistant-0a1b2c3d4e
        topologyKey: kubernetes.io/hostname
  containers:
  - args:
    - placeholder
    command:
    - /tekton/bin/entrypoint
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
    image: alpine/git:2.47.2
    name: step-clone
    resources:
      limits:
        cpu: "2"
        ephemeral-storage: 10Gi
        memory: 4Gi
        nvidia.com/gpu: "1"
      requests:
        cpu: 333m
        ephemeral-storage: 341Mi
        memory: 682Mi
        nvidia.com/gpu: "1"
    terminationMessagePath: /tekton/termination
    volumeMounts:
    - mountPath: /workspace/source
      name: ws-1bcf2
    - mountPath: /tekton/scripts
      name: tekton-internal-scripts
      readOnly: true
    - mountPath: /tekton/downward
      name: tekton-internal-downward
      readOnly: true
    - mountPath: /tekton/creds
      name: tekton-creds-init-home-0
    - mountPath: /tekton/run/0
      name: tekton-internal-run-0
    - mountPath: /tekton/run/1
      name: tekton-internal-run-1
      readOnly: true
    - mountPath: /tekton/run/2
      name: tekton-internal-run-2
      readOnly: true
    - mountPath: /tekton/bin
      name: tekton-internal-bin
      readOnly: true
    - mountPath: /workspace
      name: tekton-internal-workspace
      subPath: podtailor-root
    - mountPath: /tekton/home
      name: tekton-internal-home
    - mountPath: /tekton/results
      name: tekton-internal-results
    - mountPath: /tekton/steps
      name: tekton-internal-steps
      readOnly: true
    - mountPath: /tekton/artifacts
      name: tekton-internal-artifacts
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
      readOnly: true
    - mountPath: /data
      name: podtailor-f261679ae1
      readOnly: true
  - args:
    - placeholder
    command:
    - /tekton/bin/entrypoint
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
    image: golang:1.24
    name: step-test
    resources:
      limits:
        cpu: "2"
        ephemeral-storage: 10Gi
        memory: 4Gi
      requests:
        cpu: 333m
        ephemeral-storage: 341Mi
        memory: 682Mi
    terminationMessagePath: /tekton/termination
    volumeMounts:
    - mountPath: /workspace/source
      name: ws-1bcf2
    - mountPath: /tekton/scripts
      name: tekton-internal-scripts
      readOnly: true
    - mountPath: /tekton/creds
      name: tekton-creds-init-home-1
    - mountPath: /tekton/run/0
      name: tekton-internal-run-0
      readOnly: true
    - mountPath: /tekton/run/1
      name: tekton-internal-run-1
    - mountPath: /tekton/run/2
      name: tekton-internal-run-2
      readOnly: true
    - mountPath: /tekton/bin
      name: tekton-internal-bin
      readOnly: true
    - mountPath: /workspace
      name: tekton-internal-workspace
      subPath: podtailor-root
    - mountPath: /tekton/home
      name: tekton-internal-home
    - mountPath: /tekton/results
      name: tekton-internal-results
    - mountPath: /tekton/steps
      name: tekton-internal-steps
      readOnly: true
    - mountPath: /tekton/artifacts
      name: tekton-internal-artifacts
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
      readOnly: true
    - mountPath: /data
      name: podtailor-f261679ae1
      readOnly: true
  - args:
    - placeholder
    command:
    - /tekton/bin/entrypoint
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
    image: golang:1.24
    name: step-build
    resources:
      limits:
        cpu: "2"
        ephemeral-storage: 10Gi
        memory: 4Gi
      requests:
        cpu: 333m
        ephemeral-storage: 341Mi
        memory: 682Mi
    terminationMessagePath: /tekton/termination
    volumeMounts:
    - mountPath: /workspace/source
      name: ws-1bcf2
    - mountPath: /tekton/scripts
      name: tekton-internal-scripts
      readOnly: true
    - mountPath: /tekton/creds
      name: tekton-creds-init-home-2
    - mountPath: /tekton/run/0
      name: tekton-internal-run-0
      readOnly: true
    - mountPath: /tekton/run/1
      name: tekton-internal-run-1
      readOnly: true
    - mountPath: /tekton/run/2
      name: tekton-internal-run-2
    - mountPath: /tekton/bin
      name: tekton-internal-bin
      readOnly: true
    - mountPath: /workspace
      name: tekton-internal-workspace
      subPath: podtailor-root
    - mountPath: /tekton/home
      name: tekton-internal-home
    - mountPath: /tekton/results
      name: tekton-internal-results
    - mountPath: /tekton/steps
      name: tekton-internal-steps
      readOnly: true
    - mountPath: /tekton/artifacts
      name: tekton-internal-artifacts
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
      readOnly: true
    - mountPath: /data
      name: podtailor-f261679ae1
      readOnly: true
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
    image: registry.example.com/tekton/entrypoint:v1.15.0
    name: prepare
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
    - mountPath: /tekton/bin
      name: tekton-internal-bin
    - mountPath: /tekton/steps
      name: tekton-internal-steps
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
      readOnly: true
    workingDir: /
  - command:
    - sh
    - -c
    - "true"
    env:
    - name: REGISTRY_MIRROR
      value: https://mirror.example.com
    image: busybox:1.37
    name: place-scripts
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
    - mountPath: /tekton/scripts
      name: tekton-internal-scripts
    - mountPath: /tekton/bin
      name: tekton-internal-bin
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
  serviceAccountName: default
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
    name: tekton-internal-workspace
  - emptyDir: {}
    name: tekton-internal-home
  - emptyDir: {}
    name: tekton-internal-results
  - emptyDir: {}
    name: tekton-internal-steps
  - emptyDir: {}
    name: tekton-internal-artifacts
  - emptyDir: {}
    name: tekton-internal-scripts
  - emptyDir: {}
    name: tekton-internal-bin
  - downwardAPI:
      items:
      - fieldRef:
          fieldPath: metadata.annotations['tekton.dev/ready']
        path: ready
    name: tekton-internal-downward
  - emptyDir:
      medium: Memory
    name: tekton-creds-init-home-0
  - emptyDir: {}
    name: tekton-internal-run-0
  - emptyDir:
      medium: Memory
    name: tekton-creds-init-home-1
  - emptyDir: {}
    name: tekton-internal-run-1
  - emptyDir:
      medium: Memory
    name: tekton-creds-init-home-2
  - emptyDir: {}
    name: tekton-internal-run-2
  - name: ws-1bcf2
    persistentVolumeClaim:
      claimName: pvc-0a1b2c3d4e
  - name: podtailor-ac1cbe6b9c
    secret:
      secretName: corporate-ca
  - name: podtailor-f261679ae1
    persistentVolumeClaim:
      claimName: test-data
