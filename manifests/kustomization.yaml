# Rendered from chart/ by `make generate`. Do not edit.
# In an overlay, give this image a newName in your own registry.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - install.yaml
images:
  - name: podtailor
    newTag: "0.3.0"
