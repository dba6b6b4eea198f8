apiVersion: v1
kind: Pod
metadata:
  annotations:
    gocdnext.io/applied: all-fields@493c99ae82
    karpenter.sh/do-not-disrupt: "true"
  labels:
    app.kubernetes.io/component: isolated-job
    app.kubernetes.io/managed-by: gocdnext-agent
    app.kubernetes.io/name: gocdnext-job
    cost-center: platform
    gocdnext.io/job-id: 66666666-7777-4888-8999-aaaaaaaaaaaa
    gocdnext.io/profile: all-fields
    gocdnext.io/run-id: 11111111-2222-4333-8444-555555555555
    gocdnext.io/tag-linux: "true"
  name: gocdnext-job-293753892376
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
  automountServiceAccountToken: false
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
    - name: CI
      value: "true"
    image: alpine:3.20
    imagePullPolicy: IfNotPresent
    name: task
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
    image: alpine:3.19
    imagePullPolicy: IfNotPresent
    name: housekeeper
    resources:
      limits:
        cpu: "1"
        ephemeral-storage: 20Gi
        memory: 512Mi
      requests:
        cpu: 10m
        ephemeral-storage: "0"
        memory: 32Mi
    volumeMounts:
    - mountPath: /workspace
      name: workspace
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
    image: registry.example.com/gocdnext-agent:0.93.0
    imagePullPolicy: IfNotPresent
    name: prep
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
    - mountPath: /etc/gocdnext
      name: assignment
      readOnly: true
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
      readOnly: true
    workingDir: /workspace
  nodeSelector:
    fleet: runners
    pool: ci
  priorityClassName: ci-jobs
  restartPolicy: Never
  runtimeClassName: gvisor
  terminationGracePeriodSeconds: 120
  tolerations:
  - effect: NoSchedule
    key: ci-only
    operator: Equal
    value: "true"
  - key: fleet
    operator: Exists
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 900
  volumes:
  - ephemeral:
      volumeClaimTemplate:
        metadata:
          creationTimestamp: null
        spec:
          accessModes:
          - ReadWriteOnce
          resources:
            requests:
              storage: 100Gi
          storageClassName: premium-rwo
    name: workspace
  - name: assignment
    secret:
      defaultMode: 256
      secretName: gocdnext-job-293753892376-assignment
  - name: podtailor-ac1cbe6b9c
    secret:
      secretName: corporate-ca
  - name: podtailor-f261679ae1
    persistentVolumeClaim:
      claimName: test-data
