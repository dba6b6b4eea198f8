apiVersion: v1
kind: Pod
metadata:
  annotations:
    gocdnext.io/applied: all-fields@493c99ae82
    karpenter.sh/do-not-disrupt: "true"
  labels:
    cost-center: platform
    gocdnext.io/profile: all-fields
    step: build
    woodpecker-ci.org/branch: main
    woodpecker-ci.org/org-id: "7"
    woodpecker-ci.org/repo-id: "42"
    woodpecker-ci.org/repo-name: demo
    woodpecker-ci.org/step: build
    woodpecker-ci.org/task-uuid: "17"
  name: wp-01j00000000000000000000001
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
    - name: CI
      value: woodpecker
    - name: CI_WORKSPACE
      value: /woodpecker/src/git.example.com/acme/demo
    - name: CI_SYSTEM_PLATFORM
      value: linux/amd64
    image: golang:1.24
    name: wp-01j00000000000000000000001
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
    - mountPath: /woodpecker
      name: wp-01j00000000000000000000000-0-default
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
      readOnly: true
    - mountPath: /data
      name: podtailor-f261679ae1
      readOnly: true
    workingDir: /woodpecker
  dnsConfig:
    searches:
    - wp-hsvc-17.ci.svc.cluster.local
  hostname: build
  imagePullSecrets:
  - name: registry
  nodeSelector:
    fleet: runners
    kubernetes.io/arch: amd64
    pool: ci
  priorityClassName: ci-jobs
  restartPolicy: Never
  runtimeClassName: gvisor
  securityContext:
    fsGroup: 1000
  subdomain: wp-hsvc-17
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
  - name: wp-01j00000000000000000000000-0-default
    persistentVolumeClaim:
      claimName: wp-01j00000000000000000000000-0-default
  - name: podtailor-ac1cbe6b9c
    secret:
      secretName: corporate-ca
  - name: podtailor-f261679ae1
    persistentVolumeClaim:
      claimName: test-data
