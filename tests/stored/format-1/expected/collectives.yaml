# Every answer is exact, so there is no tolerance. Bandwidth depends on the links: compare it with a baseline.
title: Copies and collectives between GPUs
checks:
  - id: ranks
    metric: collectives/stopped
    at_most: 0
    message: "{problem}"
    next_step: >-
      Look for that GPU in the kernel log, and run again with `--param collectives.rccl_debug=INFO`.
      If every rank hung, peer-to-peer traffic may be blocked: check the IOMMU and PCIe ACS settings.
  - id: answers
    metric: collectives/wrong
    at_most: 0
    cover: [{operation: [copy, broadcast, all-gather, all-reduce]}]
    message: "Wrong data points to {suspect}: {value} elements in {operation} (ranks {routes})"
    next_step: >-
      Run known-answer on those GPUs. If each passes alone, suspect the link between them: reseat the cards or the
      bridge, and look for PCIe and XGMI errors in the kernel log.
