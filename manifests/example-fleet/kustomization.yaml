# Fifteen profiles that share a proxy, a CA and spot placement. Each team owns one file, and one ConfigMap.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: podtailor-system
configMapGenerator:
  - {name: fleet-base, files: [base.yaml]}
  - {name: fleet-platform, files: [platform.yaml]}
  - {name: fleet-images, files: [images.yaml]}
  - {name: fleet-ml, files: [ml.yaml]}
  - {name: fleet-release, files: [release.yaml]}
generatorOptions:
  disableNameSuffixHash: true
  labels:
    gocdnext.io/runner-profiles: "true"
