# Cluster Autoscaler's default flags, as a baseline for `simulate`. docs/migrating.md maps each flag.
version: 1
defaults:
  scaleUp: {packing: tightest}
  policies:
    binpack: {}
  scaleDown:
    mode: drain
    utilizationBelow: 50 # --scale-down-utilization-threshold
    unneededFor: 10m # --scale-down-unneeded-time
    maxAtOnce: 10 # --max-scale-down-parallelism
    loadBalancerDelay: 0s
    steering: false
  cooldowns:
    scaleDown: 10m # --scale-down-delay-after-add
nodeGroups:
  - name: general
    provider: {type: aws, name: general, region: us-east-1}
    nodeSelector: {pool: general}
    maxSize: 500
    template:
      allocatable: {cpu: 15500m, memory: 58Gi, pods: 234}
