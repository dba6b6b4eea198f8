apiVersion: v1
kind: Pod
metadata:
  annotations:
    gocdnext.io/applied: all-fields@493c99ae82
  generateName: affinity-assistant-0a1b2c3d4e-
  labels:
    app.kubernetes.io/component: affinity-assistant
    app.kubernetes.io/instance: affinity-assistant-0a1b2c3d4e
    gocdnext.io/profile: all-fields
    statefulset.kubernetes.io/pod-name: affinity-assistant-0a1b2c3d4e-0
    tekton.dev/pipeline: ci
    tekton.dev/pipelineRun: ci-run
  name: affinity-assistant-0a1b2c3d4e-0
  namespace: ci
  ownerReferences:
  - apiVersion: apps/v1
    blockOwnerDeletion: true
    controller: true
    kind: StatefulSet
    name: affinity-assistant-0a1b2c3d4e
    uid: 00000000-0000-4000-8000-000000000001
spec:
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
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
      - podAffinityTerm:
          labelSelector:
            matchLabels:
              app.kubernetes.io/component: affinity-assistant
          topologyKey: kubernetes.io/hostname
        weight: 100
  containers:
  - args:
    - placeholder
    image: registry.example.com/tekton/nop:v1.15.0
    name: affinity-assistant
    resources:
      limits:
        cpu: 50m
        ephemeral-storage: 20Gi
        memory: 100Mi
      requests:
        cpu: 50m
        ephemeral-storage: "0"
        memory: 100Mi
  nodeSelector:
    fleet: runners
    pool: ci
  restartPolicy: Always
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
  - name: workspace-0
    persistentVolumeClaim:
      claimName: pvc-0a1b2c3d4e
