# profile.yaml as native admission policies, for GitLab's pods only. REVISION is filled in by the benchmark.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: gradle-heavy}
spec:
  failurePolicy: Fail
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  variables:
    # Each container with its JSON pointer. This CEL cannot flatten lists, so each slot has a line below.
    - name: all
      expression: >-
        object.spec.?initContainers.orValue([]).transformList(i, c,
          {"at": dyn("/spec/initContainers/" + string(i)), "c": dyn(c), "job": dyn(false), "env": dyn(c.?env.orValue([]).map(e, e.name))})
        + object.spec.containers.transformList(i, c,
          {"at": dyn("/spec/containers/" + string(i)), "c": dyn(c), "job": dyn(c.name == "build"), "env": dyn(c.?env.orValue([]).map(e, e.name))})
    - name: workspace
      expression: object.spec.?volumes.orValue([]).transformList(i, v, v.name == "repo" && has(v.emptyDir), "/spec/volumes/" + string(i))
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          variables.all.filter(x, !has(x.c.resources.requests)).map(x, JSONPatch{op: "add", path: x.at + "/resources/requests", value: {}})
          + variables.all.filter(x, !has(x.c.resources.limits)).map(x, JSONPatch{op: "add", path: x.at + "/resources/limits", value: {}})
          + variables.all.filter(x, !x.c.resources.?requests.cpu.hasValue()).map(x, JSONPatch{op: "add", path: x.at + "/resources/requests/cpu", value: x.job ? "1" : "0"})
          + variables.all.filter(x, !x.c.resources.?requests.memory.hasValue()).map(x, JSONPatch{op: "add", path: x.at + "/resources/requests/memory", value: x.job ? "4Gi" : "0"})
          + variables.all.filter(x, !x.c.resources.?limits.cpu.hasValue()).map(x, JSONPatch{op: "add", path: x.at + "/resources/limits/cpu", value: x.job ? "4" : "8"})
          + variables.all.filter(x, !x.c.resources.?limits.memory.hasValue()).map(x, JSONPatch{op: "add", path: x.at + "/resources/limits/memory", value: x.job ? "8Gi" : "16Gi"})
          + variables.all.filter(x, !has(x.c.env)).map(x, JSONPatch{op: "add", path: x.at + "/env", value: []})
          + variables.all.filter(x, !("REGISTRY_MIRROR" in x.env)).map(x, JSONPatch{op: "add", path: x.at + "/env/0",
              value: {"name": "REGISTRY_MIRROR", "value": "mirror.test"}})
          + variables.all.filter(x, !("GRADLE_USER_HOME" in x.env)).map(x, JSONPatch{op: "add", path: x.at + "/env/0",
              value: {"name": "GRADLE_USER_HOME", "value": "/builds/.gradle"}})
          + variables.all.filter(x, !("GRADLE_OPTS" in x.env)).map(x, JSONPatch{op: "add", path: x.at + "/env/0",
              value: {"name": "GRADLE_OPTS", "value": "-Xmx3g -Dorg.gradle.daemon=false"}})
          + variables.all.filter(x, x.job && !("CACHE_SECRET_KEY" in x.env)).map(x, JSONPatch{op: "add", path: x.at + "/env/0",
              value: {"name": dyn("CACHE_SECRET_KEY"), "valueFrom": dyn({"secretKeyRef": {"name": "gradle-heavy", "key": "secret-key"}})}})
          + variables.all.filter(x, !("CACHE_REGION" in x.env)).map(x, JSONPatch{op: "add", path: x.at + "/env/0",
              value: {"name": "CACHE_REGION", "value": "europe-west1"}})
          + variables.all.filter(x, !("CACHE_BUCKET" in x.env)).map(x, JSONPatch{op: "add", path: x.at + "/env/0",
              value: {"name": "CACHE_BUCKET", "value": "ci-cache"}})
          + variables.all.filter(x, x.job && !("CACHE_ACCESS_KEY" in x.env)).map(x, JSONPatch{op: "add", path: x.at + "/env/0",
              value: {"name": dyn("CACHE_ACCESS_KEY"), "valueFrom": dyn({"secretKeyRef": {"name": "gradle-heavy", "key": "access-key"}})}})
          + variables.workspace.map(at, JSONPatch{op: "remove", path: at + "/emptyDir"})
          + variables.workspace.map(at, JSONPatch{op: "add", path: at + "/ephemeral", value: {"volumeClaimTemplate": {"spec": {
              "accessModes": dyn(["ReadWriteOnce"]), "storageClassName": dyn("premium-rwo"), "resources": dyn({"requests": {"storage": "100Gi"}})}}}})
          + variables.all.filter(x, size(variables.workspace) > 0 && x.c.volumeMounts.exists(m, m.name == "repo")).map(x, JSONPatch{op: "add",
              path: x.at + "/volumeMounts/" + string(x.c.volumeMounts.map(m, m.name).indexOf("repo")) + "/subPath", value: "podtailor-root"})
          + (has(object.spec.nodeSelector) ? [] : [JSONPatch{op: "add", path: "/spec/nodeSelector", value: {}}])
          + (has(object.spec.affinity) ? [] : [JSONPatch{op: "add", path: "/spec/affinity", value: {}}])
          + (object.spec.?affinity.nodeAffinity.hasValue() ? [] : [JSONPatch{op: "add", path: "/spec/affinity/nodeAffinity", value: {}}])
          + (object.spec.?affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution.hasValue() ? [] :
              [JSONPatch{op: "add", path: "/spec/affinity/nodeAffinity/preferredDuringSchedulingIgnoredDuringExecution", value: []}])
          + [JSONPatch{op: "add", path: "/spec/nodeSelector/pool", value: "gradle"},
             JSONPatch{op: "add", path: "/spec/tolerations/-", value: {"key": "gradle-only", "operator": "Equal", "value": "true", "effect": "NoSchedule"}},
             JSONPatch{op: "add", path: "/spec/affinity/nodeAffinity/preferredDuringSchedulingIgnoredDuringExecution/-", value:
               {"weight": dyn(100), "preference": dyn({"matchExpressions": [{"key": dyn("cloud.google.com/gke-spot"), "operator": dyn("In"), "values": dyn(["true"])}]})}},
             JSONPatch{op: "add", path: "/spec/securityContext/fsGroup", value: 1000},
             JSONPatch{op: "add", path: "/spec/securityContext/fsGroupChangePolicy", value: "OnRootMismatch"},
             JSONPatch{op: "add", path: "/metadata/annotations/gocdnext.io~1applied", value: "gradle-heavy@REVISION"}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: gradle-heavy}
spec:
  policyName: gradle-heavy
  matchResources:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: native}}
    objectSelector: {matchLabels: {gocdnext.io/profile: gradle-heavy}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: gradle-heavy}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  variables:
    - name: all
      expression: object.spec.?initContainers.orValue([]) + object.spec.containers
    - name: slots
      expression: variables.all.map(c, c.resources.?requests.orValue({})) + variables.all.map(c, c.resources.?limits.orValue({}))
  validations:
    - expression: variables.slots.all(s, !has(s.cpu) || quantity(s.cpu).compareTo(quantity("8")) <= 0)
      message: cpu exceeds profile max_cpu 8
    - expression: variables.slots.all(s, !has(s.memory) || quantity(s.memory).compareTo(quantity("16Gi")) <= 0)
      message: memory exceeds profile max_mem 16Gi
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: gradle-heavy}
spec:
  policyName: gradle-heavy
  validationActions: [Deny]
  matchResources:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: native}}
    objectSelector: {matchLabels: {gocdnext.io/profile: gradle-heavy}}
