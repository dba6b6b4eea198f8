apiVersion: v1
kind: Pod
metadata:
  annotations:
    gocdnext.io/applied: all-fields@493c99ae82
    karpenter.sh/do-not-disrupt: "true"
  labels:
    app.kubernetes.io/component: service
    app.kubernetes.io/managed-by: gocdnext-agent
    app.kubernetes.io/name: gocdnext-service
    cost-center: platform
    gocdnext.io/job: 66666666-7777-4888-8999-aaaaaaaaaaaa
    gocdnext.io/profile: all-fields
    gocdnext.io/run-id: 11111111-2222-4333-8444-555555555555
    gocdnext.io/service: postgres
    gocdnext.io/service-generation: "0"
  name: gocdnext-svc-111111112222-g0-postgres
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
    - name: REGISTRY_MIRROR
      value: https://mirror.example.com
    - name: POSTGRES_HOST_AUTH_METHOD
      value: trust
    image: postgres:16
    imagePullPolicy: IfNotPresent
    name: service
    resources:
      limits:
        cpu: "4"
        ephemeral-storage: 20Gi
        memory: 1Gi
      requests:
        cpu: "0"
        ephemeral-storage: "0"
        memory: 1Gi
    volumeMounts:
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
      readOnly: true
  imagePullSecrets:
  - name: registry
  nodeSelector:
    fleet: runners
    pool: ondemand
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
  - name: podtailor-ac1cbe6b9c
    secret:
      secretName: corporate-ca
