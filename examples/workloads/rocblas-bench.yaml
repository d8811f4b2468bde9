# rocBLAS's own benchmark of one matrix product. The program comes with rocBLAS's clients, not with the library:
#     rocm-accept verify --workloads examples/workloads --only rocblas-bench --native --param rocblas-bench.size=8192
title: One matrix product through rocblas-bench
needs_gpu: true
# The check multiplies the matrices again on the CPU, and prints nothing meanwhile.
silence_limit: 1800
parameters:
  program: /opt/rocm/bin/rocblas-bench
  precision: s # or d
  size: 4000
programs:
  any:
    # -v 1 compares with the CPU. Sums of small integers are exact, so a right answer has no error at all.
    command: ["{{ program }}", -f, gemm, -r, "{{ precision }}", -m, "{{ size }}", -n, "{{ size }}", -k, "{{ size }}",
              --lda, "{{ size }}", --ldb, "{{ size }}", --ldc, "{{ size }}", --transposeA, N, --transposeB, T,
              --initialization, rand_int, -v, "1"]
    patterns:
      facts:
        # rocBLAS runs on nothing but AMD GPUs.
        - {pattern: rocblas-Gflops, set: {device: gpu, device_vendor: amd}}
      # Versions differ in their columns, so these are found by name.
      tables:
        - columns:
            rocblas-Gflops: {metric: rocblas/speed, unit: GFLOP/s}
            us: {metric: rocblas/time, unit: us}
          metadata: {case: "gemm/{transA}{transB}/{M}x{N}x{K}"}
        - columns: {norm_error_1: {metric: rocblas/error}}
          metadata: {case: "gemm/{transA}{transB}/{M}x{N}x{K}"}
expect:
  checks:
    - id: verified
      metric: rocblas/error
      at_most: 0
      message: "{case} differs from the CPU's product by {value}"
      next_step: Run `rocm-accept verify --only known-answer`, and the same command with the previous driver.
    - id: timed
      metric: rocblas/speed
      above: 0
