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
      value: tcp://localhost:2375
    image: maven:3.9-eclipse-temurin-21
    name: maven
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
  - env:
    - name: DOCKER_DRIVER
      value: overlay2
    - name: REGISTRY_MIRROR
      value: https://mirror.example.com
    - name: DOCKER_TLS_CERTDIR
      value: ""
    image: docker:27-dind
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
    - mountPath: /home/jenkins/agent
      name: workspace-volume
      readOnly: false
      subPath: podtailor-root
    - mountPath: /var/lib/docker
      name: dind-storage
      subPath: podtailor-root
    - mountPath: /etc/docker/daemon.json
      name: podtailor-8d6291608b
      subPath: daemon.json
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
      readOnly: true
  - env:
    - name: REGISTRY_MIRROR
      value: https://mirror.example.com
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
        cpu: 500m
        ephemeral-storage: 20Gi
        memory: 512Mi
      requests:
        cpu: 50m
        ephemeral-storage: "0"
        memory: 64Mi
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
