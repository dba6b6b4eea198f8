apiVersion: v1
kind: Pod
metadata:
  annotations:
    gocdnext.io/applied: all-fields@493c99ae82
    io.drone.repo.slug: acme/demo
    io.drone.stage.name: default
    karpenter.sh/do-not-disrupt: "true"
  labels:
    cost-center: platform
    gocdnext.io/profile: all-fields
    io.drone: "true"
    io.drone.build.event: push
    io.drone.build.number: "12"
    io.drone.name: drone-pppppppppppppppppppp
    io.drone.repo.name: demo
    io.drone.repo.namespace: acme
  name: drone-pppppppppppppppppppp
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
      value: "true"
    - name: DRONE
      value: "true"
    - name: DRONE_WORKSPACE
      value: /drone/src
    - name: KUBERNETES_NODE
      valueFrom:
        fieldRef:
          fieldPath: spec.nodeName
    image: drone/placeholder:1
    name: drone-aaaaaaaaaaaaaaaaaaaa
    resources:
      limits:
        cpu: 500m
        ephemeral-storage: 20Gi
        memory: 512Mi
      requests:
        cpu: 25m
        ephemeral-storage: "0"
        memory: 28Mi
    securityContext:
      privileged: false
    volumeMounts:
    - mountPath: /drone/src
      name: drone-wwwwwwwwwwwwwwwwwwww
      subPath: podtailor-root
    - mountPath: /run/drone
      name: drone-ssssssssssssssssssss
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
      readOnly: true
    - mountPath: /data
      name: podtailor-f261679ae1
      readOnly: true
    workingDir: /drone/src
  - env:
    - name: DOCKER_DRIVER
      value: overlay2
    - name: REGISTRY_MIRROR
      value: https://mirror.example.com
    - name: CI
      value: "true"
    - name: DRONE
      value: "true"
    - name: DRONE_STEP_NAME
      value: docker
    - name: DRONE_WORKSPACE
      value: /drone/src
    - name: KUBERNETES_NODE
      valueFrom:
        fieldRef:
          fieldPath: spec.nodeName
    image: drone/placeholder:1
    name: drone-bbbbbbbbbbbbbbbbbbbb
    resources:
      limits:
        cpu: "4"
        ephemeral-storage: 20Gi
        memory: 16Gi
      requests:
        cpu: 25m
        ephemeral-storage: "0"
        memory: 24Mi
    securityContext:
      privileged: true
    volumeMounts:
    - mountPath: /drone/src
      name: drone-wwwwwwwwwwwwwwwwwwww
      subPath: podtailor-root
    - mountPath: /run/drone
      name: drone-ssssssssssssssssssss
    - mountPath: /var/lib/docker
      name: dind-storage
      subPath: podtailor-root
    - mountPath: /etc/docker/daemon.json
      name: podtailor-8d6291608b
      subPath: daemon.json
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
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
    - name: CI
      value: "true"
    - name: DRONE
      value: "true"
    - name: DRONE_STEP_NAME
      value: test
    - name: DRONE_WORKSPACE
      value: /drone/src
    - name: KUBERNETES_NODE
      valueFrom:
        fieldRef:
          fieldPath: spec.nodeName
    image: drone/placeholder:1
    name: drone-cccccccccccccccccccc
    resources:
      limits:
        cpu: "2"
        ephemeral-storage: 10Gi
        memory: 4Gi
        nvidia.com/gpu: "1"
      requests:
        cpu: 25m
        ephemeral-storage: 512Mi
        memory: 24Mi
        nvidia.com/gpu: "1"
    securityContext:
      privileged: false
    volumeMounts:
    - mountPath: /drone/src
      name: drone-wwwwwwwwwwwwwwwwwwww
      subPath: podtailor-root
    - mountPath: /run/drone
      name: drone-ssssssssssssssssssss
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
      readOnly: true
    - mountPath: /data
      name: podtailor-f261679ae1
      readOnly: true
    workingDir: /drone/src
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
    - name: CI
      value: "true"
    - name: DRONE
      value: "true"
    - name: DRONE_STEP_NAME
      value: build
    - name: DRONE_WORKSPACE
      value: /drone/src
    - name: KUBERNETES_NODE
      valueFrom:
        fieldRef:
          fieldPath: spec.nodeName
    image: drone/placeholder:1
    name: drone-dddddddddddddddddddd
    resources:
      limits:
        cpu: "2"
        ephemeral-storage: 10Gi
        memory: 4Gi
      requests:
        cpu: 25m
        ephemeral-storage: 512Mi
        memory: 24Mi
    securityContext:
      privileged: false
    volumeMounts:
    - mountPath: /drone/src
      name: drone-wwwwwwwwwwwwwwwwwwww
      subPath: podtailor-root
    - mountPath: /run/drone
      name: drone-ssssssssssssssssssss
    - mountPath: /etc/corporate-ca
      name: podtailor-ac1cbe6b9c
      readOnly: true
    - mountPath: /data
      name: podtailor-f261679ae1
      readOnly: true
    workingDir: /drone/src
  dnsConfig: {}
  hostAliases:
  - hostnames:
    - docker
    ip: 127.0.0.1
  imagePullSecrets:
  - name: registry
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
    name: drone-wwwwwwwwwwwwwwwwwwww
  - downwardAPI:
      items:
      - fieldRef:
          fieldPath: metadata.annotations
        path: env
    name: drone-ssssssssssssssssssss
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
