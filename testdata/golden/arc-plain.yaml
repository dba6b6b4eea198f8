apiVersion: v1
kind: Pod
metadata:
  annotations:
    actions.github.com/patch-id: "1"
    actions.github.com/runner-group-name: Default
    actions.github.com/runner-scale-set-name: linux
    gocdnext.io/applied: all-fields@493c99ae82
    karpenter.sh/do-not-disrupt: "true"
  labels:
    actions-ephemeral-runner: "True"
    actions.github.com/organization: acme
    actions.github.com/repository: demo
    actions.github.com/scale-set-name: linux
    actions.github.com/scale-set-namespace: ci
    app.kubernetes.io/component: runner
    app.kubernetes.io/instance: linux
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: linux
    app.kubernetes.io/part-of: gha-runner-scale-set
    app.kubernetes.io/version: 0.14.2
    cost-center: platform
    gocdnext.io/profile: all-fields
    helm.sh/chart: gha-rs-0.14.2
    pod-template-hash: 5d8f7c9b6
  name: linux-runner-x7k2p
  namespace: ci
  ownerReferences:
  - apiVersion: actions.github.com/v1alpha1
    blockOwnerDeletion: true
    controller: true
    kind: EphemeralRunner
    name: linux-runner-x7k2p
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
    - /home/runner/run.sh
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
    - name: ACTIONS_RUNNER_INPUT_JITCONFIG
      valueFrom:
        secretKeyRef:
          key: jitToken
          name: linux-runner-x7k2p
    - name: GITHUB_ACTIONS_RUNNER_EXTRA_USER_AGENT
      value: actions-runner-controller/0.14.2
    - name: ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE
      value: "1"
    image: ghcr.io/actions/actions-runner:latest
    name: runner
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
    - mountPath: /home/runner/_work
      name: work
      subPath: podtailor-root
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
      readOnly: true
    - mountPath: /data
      name: podtailor-f261679ae1
      readOnly: true
  imagePullSecrets:
  - name: registry
  nodeSelector:
    fleet: runners
    pool: ci
  priorityClassName: ci-jobs
  restartPolicy: Never
  runtimeClassName: gvisor
  securityContext:
    fsGroup: 1001
    fsGroupChangePolicy: OnRootMismatch
  serviceAccountName: linux-gha-rs-no-permission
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
    name: work
  - name: podtailor-ac1cbe6b9c
    secret:
      secretName: corporate-ca
  - name: podtailor-f261679ae1
    persistentVolumeClaim:
      claimName: test-data
