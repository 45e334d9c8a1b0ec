# `recbole-poi reproduce sganet`. docs/grids.md explains the keys.
# The paper gives no split, filter or k, and its figures only as plots. These follow SAE-NAD, its nearest ancestor.
title: "SGANet (Zhang, Zhu and Yue 2022, doi:10.1155/2022/6557936)"
dataset: foursquare-nyc   # sessions need real times
properties:
  tasks: [new]
  topk: [5, 10, 15, 20]
  metrics: [precision, recall, f1, map]
  seeds: [1, 2, 3]
quick: {seeds: [1]}
claims: sganet

parts:
  baselines:
    title: Against the baselines (Figures 3 to 10)
    show: table
    models: &everyone [SGANet, WRMF, BPR, Rank-GeoFM, PACE, SAE-NAD, APOIR, SSANet]
  # The paper claims the next three, and reports no experiment on them.
  ablations:
    title: Ablations
    show: table
    models: [SGANet, SGANet-NoRegions, SGANet-NoGAT, SGANet-NoKernel, SGANet-NoCounts, SGANet-NoGRU, SGANet-Unweighted, SGANet-Plain]
    reference: SGANet
  sparse:
    title: Sparse data
    show: levels
    models: *everyone
    metric: recall@10
    protocol: {train_fraction: [0.2, 0.4, 0.6, 0.8, 1.0]}
    quick:
      protocol: {train_fraction: [0.2, 0.6]}
  cold:
    title: Cold start
    show: levels
    models: *everyone
    metric: cold recall@10
    protocol: {cold_users: [0.2]}
