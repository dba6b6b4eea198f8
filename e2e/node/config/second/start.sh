# Runs the second node's containerd and kubelet, in a mount namespace of their own inside the sandbox.
# Its arguments are the folder for its files, its address, and more flags for the kubelet.
set -eu
root=$1 address=$2
shift 2

# containerd and the kubelet have some paths built in, so those get other folders.
for dir in /var/lib /var/log /run/containerd /run/netns; do
  mkdir -p "$root$dir" "$dir"
  mount --bind "$root$dir" "$dir"
  mount --make-private "$dir"
  mount --make-shared "$dir"
done
mount --bind second/cni cni

# A kubelet removes the pods' cgroups that it does not know, so each needs a root of its own.
for hierarchy in /sys/fs/cgroup/*; do
  mkdir "$hierarchy/second"
done
for setting in cpuset.cpus cpuset.mems; do
  cat "/sys/fs/cgroup/cpuset/$setting" >"/sys/fs/cgroup/cpuset/second/$setting"
done

ip address add "$address/24" dev eth0
containerd --config=containerd.toml &
# The kubelet gives up if there is no runtime to talk to.
until ctr version; do sleep 1; done
exec kubelet --config=kubelet.yaml --kubeconfig=admin.kubeconfig \
  --node-ip="$address" --port=10251 --healthz-port=0 --cgroup-root=/second "$@"
