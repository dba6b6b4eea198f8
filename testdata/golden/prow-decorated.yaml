apiVersion: v1
kind: Pod
metadata:
  annotations:
    gocdnext.io/applied: all-fields@493c99ae82
    karpenter.sh/do-not-disrupt: "true"
  labels:
    cost-center: platform
    created-by-prow: "true"
    gocdnext.io/profile: all-fields
  name: 4f1c2d3e-aaaa-4bbb-8ccc-0123456789ab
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
    image: golang:1.24
    name: test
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
    - mountPath: /home/prow/go
      name: code
      subPath: podtailor-root
    - mountPath: /logs
      name: logs
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
      readOnly: true
    - mountPath: /data
      name: podtailor-f261679ae1
      readOnly: true
    workingDir: /home/prow/go/src/example.org/shop
  - env:
    - name: REGISTRY_MIRROR
      value: https://mirror.example.com
    image: registry.example.org/prow/sidecar:v1
    name: sidecar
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
    - mountPath: /logs
      name: logs
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
      readOnly: true
    - mountPath: /data
      name: podtailor-f261679ae1
      readOnly: true
  imagePullSecrets:
  - name: registry
  initContainers:
  - env:
    - name: REGISTRY_MIRROR
      value: https://mirror.example.com
    image: registry.example.org/prow/clonerefs:v1
    name: clonerefs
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
    - mountPath: /home/prow/go
      name: code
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
    name: code
  - emptyDir: {}
    name: logs
  - name: podtailor-ac1cbe6b9c
    secret:
      secretName: corporate-ca
  - name: podtailor-f261679ae1
    persistentVolumeClaim:
      claimName: test-data
