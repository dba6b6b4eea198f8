apiVersion: v1
kind: Pod
metadata:
  annotations:
    gocdnext.io/applied: all-fields@493c99ae82
    karpenter.sh/do-not-disrupt: "true"
    kubectl.kubernetes.io/default-container: main
    workflows.argoproj.io/node-id: ci-abcde-1234567890
    workflows.argoproj.io/node-name: ci-abcde.build
  labels:
    cost-center: platform
    gocdnext.io/profile: all-fields
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/workflow: ci-abcde
  name: ci-abcde-build-1234567890
  namespace: ci
  ownerReferences:
  - apiVersion: argoproj.io/v1alpha1
    blockOwnerDeletion: true
    controller: true
    kind: Workflow
    name: ci-abcde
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
    - name: REGISTRY_MIRROR
      value: https://mirror.example.com
    - name: ARGO_CONTAINER_NAME
      value: wait
    - name: ARGO_NODE_ID
      value: ci-abcde-1234567890
    - name: ARGO_WORKFLOW_NAME
      value: ci-abcde
    image: quay.io/argoproj/argoexec:v4.1.0
    name: wait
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
    - mountPath: /tmp
      name: tmp-dir-argo
      subPath: "0"
    - mountPath: /var/run/argo
      name: var-run-argo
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
    - name: ARGO_CONTAINER_NAME
      value: main
    - name: ARGO_NODE_ID
      value: ci-abcde-1234567890
    - name: ARGO_WORKFLOW_NAME
      value: ci-abcde
    image: golang:1.24
    name: main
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
    - mountPath: /var/run/argo
      name: var-run-argo
    - mountPath: /workspace
      name: workspace
      subPath: podtailor-root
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
    - name: ARGO_CONTAINER_NAME
      value: init
    - name: ARGO_NODE_ID
      value: ci-abcde-1234567890
    - name: ARGO_WORKFLOW_NAME
      value: ci-abcde
    - name: ARGO_TEMPLATE
      value: '{}'
    image: quay.io/argoproj/argoexec:v4.1.0
    name: init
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
    - mountPath: /var/run/argo
      name: var-run-argo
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
  - emptyDir: {}
    name: var-run-argo
  - emptyDir: {}
    name: tmp-dir-argo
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
