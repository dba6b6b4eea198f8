apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
volumePluginDir: /run/flex
resolvConf: ""
tlsCertFile: node.crt
tlsPrivateKeyFile: node.key
authentication: {x509: {clientCAFile: node.crt}}

cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
# Root in a sandbox may not set OOM scores or rlimits. With this gate the kubelet carries on without.
featureGates: {KubeletInUserNamespace: true}
oomScoreAdj: 0

# The host's disk may be nearly full, and an image that is deleted cannot be pulled again.
evictionHard: {memory.available: 100Mi, nodefs.available: 100Mi, imagefs.available: 100Mi}
imageGCHighThresholdPercent: 100
imageGCLowThresholdPercent: 99

# A pod's deadline is checked this often.
syncFrequency: 10s
