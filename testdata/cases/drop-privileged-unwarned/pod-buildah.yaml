apiVersion: v1
kind: Pod
metadata:
  name: package-8h2kd-pod
  namespace: ci
  labels: {gocdnext.io/profile: ci, tekton.dev/task: package, tekton.dev/taskRun: package-8h2kd}
spec:
  restartPolicy: Never
  containers:
  - name: step-image
    image: example.com/buildah/stable:v1
    command: [/tekton/bin/entrypoint]
    args: [-post_file, /tekton/run/0/out, -entrypoint, /tekton/scripts/script-0-q7w4z, --]
    securityContext: {privileged: true}
    volumeMounts:
    - {name: tekton-internal-workspace, mountPath: /workspace}
  volumes:
  - name: tekton-internal-workspace
    emptyDir: {}
