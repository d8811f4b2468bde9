# MIOpen's own benchmark of one convolution, in all three passes:
#     rocm-accept verify --workloads examples/workloads --only miopen-driver --param miopen-driver.type=convfp16
title: One convolution through MIOpenDriver
needs_gpu: true
parameters:
  program: /opt/rocm/bin/MIOpenDriver
  type: conv # or convfp16, convbfp16
  batch: 32
  channels: 64
  side: 56
  filters: 64
  kernel: 3
  pad: 1
  stride: 1
programs:
  any:
    # -F 0 runs every pass, -t 1 times them and -V 1 verifies them.
    command: ["{{ program }}", "{{ type }}", -n, "{{ batch }}", -c, "{{ channels }}", -H, "{{ side }}", -W, "{{ side }}",
              -k, "{{ filters }}", -y, "{{ kernel }}", -x, "{{ kernel }}", -p, "{{ pad }}", -q, "{{ pad }}",
              -u, "{{ stride }}", -v, "{{ stride }}", -F, "0", -t, "1", -V, "1"]
    patterns:
      facts:
        # MIOpen runs on nothing but AMD GPUs.
        - pattern: '^(?:MIOpen|GPU Kernel Time) (?:Forward|Backward \w+) Conv\.'
          set: {device: gpu, device_vendor: amd, conv_backend: miopen}
      samples:
        - pattern: '^GPU Kernel Time (?P<pass>Forward|Backward \w+) Conv\. Elapsed: (?P<value>\S+) ms'
          metric: miopen/time
          unit: ms
          metadata: {case: "{pass}"}
        # Old versions exit with 0 after a wrong answer, so the text is what counts.
        - {pattern: '^(?P<pass>(?:Forward|Backward) Convolution(?: Data| Weights)?) Verifies', metric: miopen/wrong, value: 0}
        - pattern: '^(?P<pass>(?:Forward|Backward) Convolution(?: Data| Weights| Bias)?) (?:FAILED|Failed):? *(?P<error>.*)'
          metric: miopen/wrong
          value: 1
      tables:
        - prefix: "stats:"
          columns: {GFLOPs: {metric: miopen/speed, unit: GFLOP/s}}
          metadata: {case: "{name}"}
expect:
  checks:
    - id: verified
      metric: miopen/wrong
      at_most: 0
      cover: {pass: [Forward Convolution, Backward Convolution Data, Backward Convolution Weights]}
      message: "{pass} is wrong: {error}"
      next_step: Run `rocm-accept verify --only known-answer`, and the same command with the previous driver.
    - id: timed
      metric: miopen/time
      above: 0
      cover: {pass: [Forward, Backward Data, Backward Weights]}
