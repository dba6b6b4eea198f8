apiVersion: v1
kind: Pod
metadata:
  annotations:
    gocdnext.io/applied: all-fields@493c99ae82
    karpenter.sh/do-not-disrupt: "true"
  labels:
    cost-center: platform
    gocdnext.io/profile: all-fields
    service: wp-svc-01j00000000000000000000002-postgres
    step: postgres
    woodpecker-ci.org/branch: main
    woodpecker-ci.org/org-id: "7"
    woodpecker-ci.org/repo-id: "42"
    woodpecker-ci.org/repo-name: demo
    woodpecker-ci.org/step: postgres
    woodpecker-ci.org/task-uuid: "17"
  name: wp-svc-01j00000000000000000000002-postgres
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
    - name: CI
      value: woodpecker
    - name: CI_WORKSPACE
      value: /woodpecker/src/git.example.com/acme/demo
    - name: CI_SYSTEM_PLATFORM
      value: linux/amd64
    - name: POSTGRES_HOST_AUTH_METHOD
      value: trust
    image: postgres:16
    name: wp-svc-01j00000000000000000000002-postgres
    ports:
    - containerPort: 5432
      protocol: TCP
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
    - mountPath: /woodpecker
      name: wp-01j00000000000000000000000-0-default
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
      readOnly: true
  dnsConfig:
    searches:
    - wp-hsvc-17.ci.svc.cluster.local
  hostname: postgres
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
