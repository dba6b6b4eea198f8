# Rendered from chart/ by `make generate`. Do not edit.
---
# Source: podtailor/templates/namespace.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: "podtailor-system"
  labels:
    pod-security.kubernetes.io/enforce: restricted

---
# Source: podtailor/templates/deployment.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: podtailor
  namespace: "podtailor-system"
  labels:
    app.kubernetes.io/name: podtailor
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: podtailor

---
# Source: podtailor/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podtailor
  namespace: "podtailor-system"
  labels:
    app.kubernetes.io/name: podtailor
---
# Source: podtailor/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podtailor
  labels:
    app.kubernetes.io/name: podtailor
rules:
  - apiGroups: [""]
    resources: [namespaces, limitranges]
    verbs: [get, list, watch]
  # What these give a pod is always within a profile's allow.
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  # To check the owner of an unlabelled pod that grows past a cap.
  - apiGroups: [apps]
    resources: [replicasets, statefulsets, daemonsets]
    verbs: [get]
  # To tell whether they exist and, with self-managed certificates, to inject the CA bundle.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [podtailor, 0-podtailor]
    verbs: [get, list, watch, patch]
---
# Source: podtailor/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podtailor
  labels:
    app.kubernetes.io/name: podtailor
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: podtailor
subjects:
  - kind: ServiceAccount
    name: podtailor
    namespace: "podtailor-system"

---
# Source: podtailor/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podtailor
  namespace: "podtailor-system"
  labels:
    app.kubernetes.io/name: podtailor
rules:
  # Profiles and global secrets, and the server's own state, history key and CA.
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get, list, watch, create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [podtailor-state]
    verbs: [update]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [podtailor-ca]
    verbs: [update]
  # History.
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [podtailor]
    verbs: [get, update]
---
# Source: podtailor/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podtailor
  namespace: "podtailor-system"
  labels:
    app.kubernetes.io/name: podtailor
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: podtailor
subjects:
  - kind: ServiceAccount
    name: podtailor
    namespace: "podtailor-system"
---
# Source: podtailor/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: podtailor
  namespace: "podtailor-system"
  labels:
    app.kubernetes.io/name: podtailor
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: podtailor
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
    - name: metrics
      port: 8080
      targetPort: metrics

---
# Source: podtailor/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: podtailor
  namespace: "podtailor-system"
  labels:
    app.kubernetes.io/name: podtailor
spec:
  replicas: 2
  # The Service leads to a replica a moment after it is ready. This makes a rollout wait that long before it ends an old one.
  minReadySeconds: 3
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: podtailor
  template:
    metadata:
      labels:
        app.kubernetes.io/name: podtailor
    spec:
      serviceAccountName: podtailor
      # A replica stops in seconds, unless history has a large edit still to record.
      terminationGracePeriodSeconds: 300
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: podtailor
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: podtailor
      containers:
        - name: webhook
          args:
            - --namespace=podtailor-system
            - --leader-elect
            - --log-level=info
            - --webhook-bind-address=:9443
            - --metrics-bind-address=:8080
            - --health-probe-bind-address=:8081
          ports:
            - {name: webhook, containerPort: 9443}
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8081}
          image: "podtailor:0.3.0"
          imagePullPolicy: IfNotPresent
          env:
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef:
                  divisor: "1"
                  resource: limits.memory
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 100m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
---
# Source: podtailor/templates/webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: podtailor
  labels:
    app.kubernetes.io/name: podtailor
  annotations:
    admissions.enforcer/disabled: "true"
webhooks:
  # This entry may add the label. It comes first so that the next is then called
  # too: only an entry that has been called is called again after a later injector.
  - name: fallback.podtailor.gocdnext.io
    reinvocationPolicy: IfNeeded
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    clientConfig:
      service:
        name: podtailor
        namespace: "podtailor-system"
        path: /mutate-pods
        port: 443
    failurePolicy: Fail
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, "podtailor-system"]
        - key: gocdnext.io/ci
          operator: In
          values: ["true"]
    objectSelector:
      matchExpressions:
        - key: gocdnext.io/profile
          operator: DoesNotExist
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
    matchConditions:
      - name: not-a-runner-manager
        expression: >-
          !(request.userInfo.username in ['system:kube-controller-manager',
          'system:serviceaccount:kube-system:replicaset-controller',
          'system:serviceaccount:kube-system:statefulset-controller',
          'system:serviceaccount:kube-system:daemon-set-controller'] &&
          object.metadata.?ownerReferences.orValue([]).exists(o, o.apiVersion == 'apps/v1' && o.kind in ['ReplicaSet', 'StatefulSet', 'DaemonSet']) &&
          object.metadata.?labels[?'app.kubernetes.io/component'].orValue('') != 'affinity-assistant')
  - name: pods.podtailor.gocdnext.io
    reinvocationPolicy: IfNeeded
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    clientConfig:
      service:
        name: podtailor
        namespace: "podtailor-system"
        path: /mutate-pods
        port: 443
    failurePolicy: Fail
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, "podtailor-system"]
    objectSelector:
      matchExpressions:
        - key: gocdnext.io/profile
          operator: Exists
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
  # The selector is on the Binding's own labels, so the scheduler's never match.
  - name: bindings.podtailor.gocdnext.io
    reinvocationPolicy: IfNeeded
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    clientConfig:
      service:
        name: podtailor
        namespace: "podtailor-system"
        path: /mutate-pods
        port: 443
    failurePolicy: Fail
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, "podtailor-system"]
    objectSelector:
      matchExpressions:
        - key: gocdnext.io/profile
          operator: Exists
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods/binding, bindings]
---
# Source: podtailor/templates/webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: 0-podtailor
  labels:
    app.kubernetes.io/name: podtailor
  annotations:
    admissions.enforcer/disabled: "true"
webhooks:
  # This entry may add the label. It comes first so that the next is then called
  # too: only an entry that has been called is called again after a later injector.
  - name: fallback.podtailor.gocdnext.io
    reinvocationPolicy: IfNeeded
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    clientConfig:
      service:
        name: podtailor
        namespace: "podtailor-system"
        path: /mutate-pods
        port: 443
    failurePolicy: Fail
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, "podtailor-system"]
        - key: gocdnext.io/ci
          operator: In
          values: ["true"]
    objectSelector:
      matchExpressions:
        - key: gocdnext.io/profile
          operator: DoesNotExist
    matchConditions:
      - name: not-a-runner-manager
        expression: >-
          !(request.userInfo.username in ['system:kube-controller-manager',
          'system:serviceaccount:kube-system:replicaset-controller',
          'system:serviceaccount:kube-system:statefulset-controller',
          'system:serviceaccount:kube-system:daemon-set-controller'] &&
          object.metadata.?ownerReferences.orValue([]).exists(o, o.apiVersion == 'apps/v1' && o.kind in ['ReplicaSet', 'StatefulSet', 'DaemonSet']) &&
          object.metadata.?labels[?'app.kubernetes.io/component'].orValue('') != 'affinity-assistant')
  - name: pods.podtailor.gocdnext.io
    reinvocationPolicy: IfNeeded
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    clientConfig:
      service:
        name: podtailor
        namespace: "podtailor-system"
        path: /mutate-pods
        port: 443
    failurePolicy: Fail
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, "podtailor-system"]
    objectSelector:
      matchExpressions:
        - key: gocdnext.io/profile
          operator: Exists
  # The selector is on the Binding's own labels, so the scheduler's never match.
  - name: bindings.podtailor.gocdnext.io
    reinvocationPolicy: IfNeeded
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    clientConfig:
      service:
        name: podtailor
        namespace: "podtailor-system"
        path: /mutate-pods
        port: 443
    failurePolicy: Fail
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, "podtailor-system"]
    objectSelector:
      matchExpressions:
        - key: gocdnext.io/profile
          operator: Exists
---
# Source: podtailor/templates/webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: podtailor
  labels:
    app.kubernetes.io/name: podtailor
  annotations:
    admissions.enforcer/disabled: "true"
webhooks:
  # CREATE has an entry of its own, since a match condition costs about 5% of a create.
  - name: pods.podtailor.gocdnext.io
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        name: podtailor
        namespace: "podtailor-system"
        path: /validate-pods
        port: 443
    failurePolicy: Fail
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, "podtailor-system"]
    objectSelector:
      matchExpressions:
        - key: gocdnext.io/profile
          operator: Exists
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
  # Status, finalizers and eviction never reach the server, so they work while it is down.
  - name: updates.podtailor.gocdnext.io
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        name: podtailor
        namespace: "podtailor-system"
        path: /validate-pods
        port: 443
    failurePolicy: Fail
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, "podtailor-system"]
    objectSelector:
      matchExpressions:
        - key: gocdnext.io/profile
          operator: Exists
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods, pods/resize, pods/ephemeralcontainers, pods/status]
    matchConditions:
      - name: could-undo-a-verdict
        expression: >-
          (has(request.subResource) && request.subResource in ['resize', 'ephemeralcontainers']) ||
          object.metadata.?labels[?'gocdnext.io/profile'] != oldObject.metadata.?labels[?'gocdnext.io/profile'] ||
          (oldObject.metadata.?annotations[?'gocdnext.io/closed-tolerations'].hasValue() &&
          (!object.metadata.?annotations[?'gocdnext.io/closed-tolerations'].hasValue() ||
          object.spec.?tolerations != oldObject.spec.?tolerations))
  - name: fallback.podtailor.gocdnext.io
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        name: podtailor
        namespace: "podtailor-system"
        path: /validate-pods
        port: 443
    failurePolicy: Fail
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, "podtailor-system"]
        - key: gocdnext.io/ci
          operator: In
          values: ["true"]
    objectSelector:
      matchExpressions:
        - key: gocdnext.io/profile
          operator: DoesNotExist
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
    matchConditions:
      - name: not-a-runner-manager
        expression: >-
          !(request.userInfo.username in ['system:kube-controller-manager',
          'system:serviceaccount:kube-system:replicaset-controller',
          'system:serviceaccount:kube-system:statefulset-controller',
          'system:serviceaccount:kube-system:daemon-set-controller'] &&
          object.metadata.?ownerReferences.orValue([]).exists(o, o.apiVersion == 'apps/v1' && o.kind in ['ReplicaSet', 'StatefulSet', 'DaemonSet']) &&
          object.metadata.?labels[?'app.kubernetes.io/component'].orValue('') != 'affinity-assistant')
  # For pods that are older than their namespace's default profile. An update can add
  # an owner reference, so here the server itself checks whether one is true.
  - name: fallback-resize.podtailor.gocdnext.io
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        name: podtailor
        namespace: "podtailor-system"
        path: /validate-pods
        port: 443
    failurePolicy: Fail
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, "podtailor-system"]
        - key: gocdnext.io/ci
          operator: In
          values: ["true"]
    objectSelector:
      matchExpressions:
        - key: gocdnext.io/profile
          operator: DoesNotExist
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods/resize, pods/ephemeralcontainers]
  # This fails open, so that a broken server can be upgraded. Profiles are checked again when read.
  - name: profiles.podtailor.gocdnext.io
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        name: podtailor
        namespace: "podtailor-system"
        path: /validate-profiles
        port: 443
    failurePolicy: Ignore
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: "podtailor-system"
    objectSelector:
      matchLabels:
        gocdnext.io/runner-profiles: "true"
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE, DELETE]
        resources: [configmaps, secrets]
