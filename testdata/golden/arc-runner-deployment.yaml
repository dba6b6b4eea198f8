apiVersion: v1
kind: Pod
metadata:
  annotations:
    gocdnext.io/applied: all-fields@493c99ae82
    karpenter.sh/do-not-disrupt: "true"
  labels:
    actions-runner: ""
    cost-center: platform
    gocdnext.io/profile: all-fields
    runner-deployment-name: builders
    runner-template-hash: 6b7c8d9f5
  name: builders-7xk2p-m9c4d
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
  - env:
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
    - name: RUNNER_WORKDIR
      value: /runner/_work
    image: summerwind/actions-runner:latest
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
    - mountPath: /runner
      name: runner
    - mountPath: /runner/_work
      name: work
      subPath: podtailor-root
    - mountPath: /run
      name: var-run
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
      readOnly: true
    - mountPath: /data
      name: podtailor-f261679ae1
      readOnly: true
  - env:
    - name: DOCKER_DRIVER
      value: overlay2
    - name: REGISTRY_MIRROR
      value: https://mirror.example.com
    image: docker:dind
    name: docker
    resources:
      limits:
        cpu: "4"
        ephemeral-storage: 20Gi
        memory: 16Gi
      requests:
        cpu: "0"
        ephemeral-storage: "0"
        memory: 1Gi
    securityContext:
      privileged: true
    volumeMounts:
    - mountPath: /runner
      name: runner
    - mountPath: /runner/_work
      name: work
      subPath: podtailor-root
    - mountPath: /run
      name: var-run
    - mountPath: /var/lib/docker
      name: dind-storage
      subPath: podtailor-root
    - mountPath: /etc/docker/daemon.json
      name: podtailor-8d6291608b
      subPath: daemon.json
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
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
  - emptyDir: {}
    name: runner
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
  - emptyDir: {}
    name: var-run
  - ephemeral:
      volumeClaimTemplate:
        metadata: {}
        spec:
          accessModes:
          - ReadWriteOnce
          resources:
            requests:
              storage: 300Gi
          storageClassName: premium-rwo
    name: dind-storage
  - configMap:
      name: docker-daemon
    name: podtailor-8d6291608b
  - name: podtailor-ac1cbe6b9c
    secret:
      secretName: corporate-ca
  - name: podtailor-f261679ae1
    persistentVolumeClaim:
      claimName: test-data
