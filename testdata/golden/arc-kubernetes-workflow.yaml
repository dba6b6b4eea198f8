apiVersion: v1
kind: Pod
metadata:
  annotations:
    gocdnext.io/applied: all-fields@493c99ae82
    karpenter.sh/do-not-disrupt: "true"
  labels:
    cost-center: platform
    gocdnext.io/profile: all-fields
    runner-pod: linux-runner-x7k2p
  name: linux-runner-x7k2p-workflow
  namespace: ci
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
    - name: GITHUB_ACTIONS
      value: "true"
    - name: CI
      value: "true"
    image: node:22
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
    - mountPath: /__e
      name: work
      subPath: externals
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
    workingDir: /__w/demo/demo
  - env:
    - name: REGISTRY_MIRROR
      value: https://mirror.example.com
    - name: POSTGRES_HOST_AUTH_METHOD
      value: trust
    - name: GITHUB_ACTIONS
      value: "true"
    - name: CI
      value: "true"
    image: postgres:16
    name: postgres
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
    - mountPath: /__w
      name: work
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
      readOnly: true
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
