apiVersion: v1
kind: Pod
metadata:
  annotations:
    gocdnext.io/applied: all-fields@493c99ae82
    karpenter.sh/do-not-disrupt: "true"
  finalizers:
  - batch.kubernetes.io/job-tracking
  generateName: linux-runner-x7k2p-step-1a2b3c4d-
  labels:
    batch.kubernetes.io/controller-uid: 00000000-0000-4000-8000-000000000001
    batch.kubernetes.io/job-name: linux-runner-x7k2p-step-1a2b3c4d
    controller-uid: 00000000-0000-4000-8000-000000000001
    cost-center: platform
    gocdnext.io/profile: all-fields
    job-name: linux-runner-x7k2p-step-1a2b3c4d
  namespace: ci
  ownerReferences:
  - apiVersion: batch/v1
    blockOwnerDeletion: true
    controller: true
    kind: Job
    name: linux-runner-x7k2p-step-1a2b3c4d
    uid: 00000000-0000-4000-8000-000000000001
spec:
  activeDeadlineSeconds: 3600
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
    envFrom:
    - secretRef:
        name: linux-runner-x7k2p-secret-1a2b3c4d
        optional: false
    image: alpine:3.20
    name: job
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
    - mountPath: /__w
      name: work
    - mountPath: /github/workspace
      name: work
      subPath: demo/demo
    - mountPath: /github/file_commands
      name: work
      subPath: _temp/_runner_file_commands
    - mountPath: /github/home
      name: work
      subPath: _temp/_github_home
    - mountPath: /github/workflow
      name: work
      subPath: _temp/_github_workflow
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
      readOnly: true
    - mountPath: /data
      name: podtailor-f261679ae1
      readOnly: true
    workingDir: /github/workspace
  imagePullSecrets:
  - name: registry
  nodeName: node-1
  priorityClassName: ci-jobs
  restartPolicy: Never
  runtimeClassName: gvisor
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
  - name: work
    persistentVolumeClaim:
      claimName: linux-runner-x7k2p-work
  - name: podtailor-ac1cbe6b9c
    secret:
      secretName: corporate-ca
  - name: podtailor-f261679ae1
    persistentVolumeClaim:
      claimName: test-data
