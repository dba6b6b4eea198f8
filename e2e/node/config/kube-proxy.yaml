apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: /run/config/admin.kubeconfig}
mode: iptables
clusterCIDR: 10.244.0.0/16
oomScoreAdj: 0
# Zero leaves the size and the timeouts of the host's connection table alone.
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
