apiVersion: v1
kind: Pod
metadata:
  annotations:
    gocdnext.io/applied: all-fields@493c99ae82
    karpenter.sh/do-not-disrupt: "true"
  generateName: gitea-actions-act-runner-
  labels:
    app: actions-act-runner
    app.kubernetes.io/instance: gitea
    app.kubernetes.io/name: actions-act-runner
    cost-center: platform
    gocdnext.io/profile: all-fields
    statefulset.kubernetes.io/pod-name: gitea-actions-act-runner-0
  name: gitea-actions-act-runner-0
  namespace: ci
  ownerReferences:
  - apiVersion: apps/v1
    blockOwnerDeletion: true
    controller: true
    kind: StatefulSet
    name: gitea-actions-act-runner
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
    - name: DOCKER_HOST
      value: tcp://127.0.0.1:2376
    - name: DOCKER_TLS_VERIFY
      value: "1"
    - name: DOCKER_CERT_PATH
      value: /certs/client
    - name: GITEA_INSTANCE_URL
      value: http://gitea.example.com
    - name: GITEA_RUNNER_REGISTRATION_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: runner-secret
    image: gitea/act_runner:0.2.13
    name: act-runner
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
    - mountPath: /actrunner/config.yaml
      name: act-runner-config
      subPath: config.yaml
    - mountPath: /certs/client
      name: docker-certs
    - mountPath: /data
      name: data-act-runner
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
      readOnly: true
    workingDir: /data
  - env:
    - name: DOCKER_DRIVER
      value: overlay2
    - name: REGISTRY_MIRROR
      value: https://mirror.example.com
    - name: DOCKER_HOST
      value: tcp://127.0.0.1:2376
    - name: DOCKER_TLS_VERIFY
      value: "1"
    - name: DOCKER_CERT_PATH
      value: /certs/client
    image: docker:28-dind
    name: dind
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
    - mountPath: /certs/client
      name: docker-certs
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
  initContainers:
  - command:
    - sh
    - -c
    - "true"
    env:
    - name: REGISTRY_MIRROR
      value: https://mirror.example.com
    image: busybox:1.37
    name: init-gitea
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
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
      readOnly: true
  nodeSelector:
    fleet: runners
    pool: ci
  priorityClassName: ci-jobs
  restartPolicy: Always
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
  - name: data-act-runner
    persistentVolumeClaim:
      claimName: data-act-runner-gitea-actions-act-runner-0
  - configMap:
      name: gitea-actions-act-runner-config
    name: act-runner-config
  - emptyDir: {}
    name: docker-certs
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
