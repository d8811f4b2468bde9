# Messages of ROCm's runtime, HIP and the libraries above them.
kfd-permission:
  outcome: inconclusive
  summary: The user may not open /dev/kfd
  signs: ["Unable to open /dev/kfd read-write: Permission denied", "Unable to open /dev/kfd read-write: Operation not permitted"]
  cause: The user is not in the group that owns the device, or a device cgroup refuses it.
  next_step: Join the groups render and video and log in again. Give a container the host's numeric groups with --group-add.
  source: https://github.com/ROCm/ROCm-docker/issues/116
kfd-missing:
  outcome: inconclusive
  summary: There is no /dev/kfd
  signs: ["Unable to open /dev/kfd read-write: No such file", 'adding custom device "/dev/kfd"']
  cause: The container was not given the device, or the host's driver is not loaded.
  next_step: Pass `--device /dev/kfd --device /dev/dri`, and run `rocm-accept doctor` on the host.
  source: https://github.com/ROCm/legacy-rocm-build/issues/1798
kfd-no-gpu:
  outcome: fail
  summary: The driver has accepted no GPU for compute
  signs: ["Unable to open /dev/kfd read-write: Cannot allocate memory"]
  cause: Every GPU failed to start or is unsupported.
  next_step: Read `dmesg | grep -i kfd`, look for render nodes in /dev/dri, and run `HSAKMT_DEBUG_LEVEL=7 rocminfo`.
  source: https://github.com/ROCm/rocminfo/issues/41
driver-not-loaded:
  outcome: warning
  summary: ROCm finds no amdgpu module
  signs: [ROCk module is NOT loaded, river not initialized]
  pattern: 'ROCk|amdgpu'
  cause: The module is not loaded. If GPUs are listed all the same, it is built into the kernel.
  next_step: Run `rocm-accept doctor`, which says why.
  source: https://github.com/ROCm/rocminfo/issues/20
out-of-resources:
  outcome: fail
  summary: ROCm's runtime could not get what it needs from the driver
  signs: [HSA_STATUS_ERROR_OUT_OF_RESOURCES, Call returned 4104]
  yields_to: [runtime.kfd-permission, runtime.kfd-missing, runtime.kfd-no-gpu, runtime.out-of-memory]
  cause: At start-up, the device files are closed to this user or no GPU is usable. Later, memory or queues ran out.
  next_step: Run `rocm-accept doctor` as the same user.
  source: https://github.com/ROCm/legacy-rocm-build/issues/1080
no-device:
  outcome: fail
  summary: HIP finds no GPU
  signs: [hipErrorNoDevice, HIP_ERROR_NoDevice, no ROCm-capable device is detected, No HIP GPUs are available]
  yields_to: [runtime.kfd-permission, runtime.kfd-missing, runtime.kfd-no-gpu]
  cause: This ROCm does not support the GPU or the driver, the GPU is hidden from the program, or it is gone.
  next_step: Run `rocm-accept doctor`, and `rocminfo` where the program runs.
  source: https://github.com/pytorch/pytorch/issues/70036
driver-too-old:
  outcome: fail
  summary: ROCm refuses the GPU on this driver
  signs: [Incompatible kernel and userspace]
  cause: The driver is older than this ROCm allows.
  next_step: Install a newer driver with `rocm-accept setup --driver`.
  source: ROCm/ROCm, README.md of release 4.1
no-code-for-gpu:
  outcome: inconclusive
  summary: The program holds no code for this GPU
  signs:
    - hipErrorNoBinaryForGpu
    - find binary for current devices
    - "HIP error: invalid device function"
    # Newer PyTorch says "CUDA error" on ROCm too, and names HIP's code on the next line.
    - "Search for `hipErrorInvalidDeviceFunction"
    - "HIP error: no kernel image is available"
    - HSA_STATUS_ERROR_INVALID_ISA
  cause: It was built for other gfx targets, or HSA_OVERRIDE_GFX_VERSION names the wrong one.
  next_step: Choose a build for this GPU with --rocm or --image, and unset HSA_OVERRIDE_GFX_VERSION.
  source: https://github.com/ROCm/legacy-rocm-build/issues/2061
hcc-no-kernel:
  outcome: inconclusive
  summary: The program holds no hcc kernel for this GPU
  signs: [Fail to find compatible kernel]
  cause: The GPU is not among the targets that it was built for.
  next_step: Add the GPU to HIP_ARCH and build again. For a GPU after gfx906, use --stack pytorch.
  source: https://github.com/ROCm/hipCaffe/issues/39
no-device-code:
  outcome: inconclusive
  summary: A GPU kernel was not linked into the program
  signs: [No device code available for function]
  cause: The link step left out the GPU code.
  next_step: Build again from clean, and read the output of the link step.
  source: https://github.com/rocmarchive/realcaffe2/issues/63
rocblas-no-kernels:
  outcome: inconclusive
  summary: rocBLAS has no kernels for this GPU
  signs: ["rocBLAS error: Cannot read"]
  cause: This build does not support the GPU, or looks in the wrong folder.
  next_step: Choose a build for this GPU, or point ROCBLAS_TENSILE_LIBPATH at its library folder.
  source: https://github.com/ROCm/rocBLAS/issues/1300
memory-fault:
  outcome: fail
  summary: A GPU program touched memory that it may not
  signs: [Memory access fault by GPU, HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION, Memory critical error by agent]
  cause: A fault in the program's libraries, the driver or the firmware, or failing memory.
  next_step: Read the kernel log. Run again on another GPU and another driver to see which the fault follows.
  source: https://github.com/ROCm/hipCaffe/issues/17 and https://github.com/ROCm/legacy-rocm-build/issues/2153
gpu-hang:
  outcome: fail
  summary: The GPU raised a hardware exception
  signs: [HW Exception by GPU]
  cause: It hung or met an uncorrected error, and was reset.
  next_step: Read the kernel log. Try another driver and its firmware; then another card.
  source: https://github.com/ROCm/legacy-rocm-build/issues/5590
out-of-memory:
  outcome: inconclusive
  summary: The GPU ran out of memory
  signs: [HIP out of memory, hipErrorOutOfMemory, "HIP error: out of memory"]
  cause: Another process holds memory, or the workload is too large for this GPU or partition.
  next_step: Stop the other processes that `rocm-accept doctor` lists, or lower the batch size.
  source: https://github.com/BLAST-WarpX/warpx/issues/3398
iommu-mode:
  outcome: warning
  summary: RCCL warns that the IOMMU is not in passthrough mode
  signs: ['Missing "iommu=pt" from kernel command line']
  cause: Work that spans several GPUs can hang without it.
  next_step: Add iommu=pt to the kernel command line and reboot.
  source: ROCm/rocm-install-on-linux, docs/reference/install-faq.rst
ipc-failed:
  outcome: fail
  summary: Processes could not share GPU memory
  signs: [hipIpcGetMemHandle failed]
  cause: The driver and ROCm disagree on how to share it.
  next_step: Try HSA_ENABLE_IPC_MODE_LEGACY=0, or a driver and ROCm of the same release.
  source: https://github.com/ROCm/rocm-systems/issues/2209
unpinned-copy:
  outcome: fail
  summary: The hcc runtime crashed in a copy to the GPU
  signs: ["UnpinnedCopyEngine::CopyHostToDevice"]
  cause: A known fault of that runtime on hosts with several GPUs.
  next_step: Set HCC_UNPINNED_COPY_MODE=2.
  source: ROCm/hipCaffe, README.ROCm.md
