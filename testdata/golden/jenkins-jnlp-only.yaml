apiVersion: v1
kind: Pod
metadata:
  annotations:
    buildUrl: http://jenkins.example.com/job/demo/12/
    gocdnext.io/applied: all-fields@493c99ae82
    gocdnext.io/automatic-requests: jnlp
    karpenter.sh/do-not-disrupt: "true"
    runUrl: job/demo/12/
  labels:
    cost-center: platform
    gocdnext.io/profile: all-fields
    jenkins: slave
    jenkins/label: demo_12-abcde
    jenkins/label-digest: "0000000000000000000000000000000000000000"
    kubernetes.jenkins.io/controller: http___jenkins_example_comx
  name: demo-12-abcde-fghij-klmno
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
    - name: JENKINS_SECRET
      value: placeholder
    - name: JENKINS_NAME
      value: demo-12-abcde-fghij-klmno
    - name: JENKINS_AGENT_NAME
      value: demo-12-abcde-fghij-klmno
    - name: JENKINS_AGENT_WORKDIR
      value: /home/jenkins/agent
    - name: JENKINS_URL
      value: http://jenkins.example.com/
    image: jenkins/inbound-agent:3355.v388858a_47b_33-3-jdk21
    name: jnlp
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
    - mountPath: /home/jenkins/agent
      name: workspace-volume
      readOnly: false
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
    kubernetes.io/os: linux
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
    name: workspace-volume
  - name: podtailor-ac1cbe6b9c
    secret:
      secretName: corporate-ca
  - name: podtailor-f261679ae1
    persistentVolumeClaim:
      claimName: test-data
