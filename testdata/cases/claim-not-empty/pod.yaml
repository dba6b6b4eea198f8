apiVersion: v1
kind: Pod
metadata:
  name: site-7xk2p-build-1122334455
  namespace: ci
  labels: {gocdnext.io/profile: ci, workflows.argoproj.io/workflow: site-7xk2p}
  annotations: {workflows.argoproj.io/node-name: site-7xk2p.build}
spec:
  restartPolicy: Never
  containers:
  - name: wait
    image: example.com/argoproj/argoexec:v3.7.2
    command: [argoexec, wait]
    volumeMounts:
    - {name: var-run-argo, mountPath: /var/run/argo}
    - {name: src, mountPath: /mainctrfs/src}
  - name: main
    image: alpine/git:2.47.2
    command: [/var/run/argo/argoexec, emissary, --, git]
    args: [clone, "https://git.example.org/shop/site.git", .]
    workingDir: /src
    volumeMounts:
    - {name: var-run-argo, mountPath: /var/run/argo}
    - {name: src, mountPath: /src}
  volumes:
  - name: var-run-argo
    emptyDir: {}
  - name: src
    emptyDir: {}
