# Batch work that may never be evicted, at a low cost and with short waits.
# docs/simulation.md has what these settings cost on two public traces.
version: 1
defaults:
  scaleUp:
    packing: tightest  # jobs that end make room for those that a scale-up leaves over
  scaleDown:
    mode: whenEmpty
    unneededFor: 30s  # loadBalancerDelay adds 30s, in which the node can still be called back
    maxAtOnce: 100%
  policies:
    spare: {bursts: 2.5, window: 10m}
nodeGroups:
  - name: batch
    provider: {type: aws, name: batch, region: us-east-1}
    nodeSelector: {pool: batch}
    minSize: 0
    maxSize: 1000
    template:
      allocatable: {cpu: 31850m, memory: 120Gi, pods: 234}
