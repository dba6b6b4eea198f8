name: gpu
extends: base
without: [node_selector.pool] # The GPU picks the node.
extended_resources: {nvidia.com/gpu: 1}
default_cpu_request: 4
default_mem_limit: 16Gi
max_mem: 32Gi
tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
