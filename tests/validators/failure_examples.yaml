# For each entry of the catalogue, messages as their programs print them. Where only the format string or part of a
# line was published, the numbers and names in it are filled in.
kernel.gpu-reset:
  - "[Sat Jan  7 14:25:56 2023] amdgpu 0000:e3:00.0: amdgpu: GPU reset begin!"
  - "amdgpu: GPU reset(1) succeeded!"
kernel.queue-reset: ["queue id 0x2 at pasid 0x8004 is reset"]
kernel.gpu-hang:
  - "amdgpu 0000:74:00.0: amdgpu: Queue preemption failed for queue with doorbell_id: 80004008"
  - "ring gfx_0.0.0 timeout, signaled seq=1148, emitted seq=1150"
  - "[drm:amdgpu_job_timedout] *ERROR* ring gfx timeout, but soft recovered"
  - "MES(0) failed to respond to msg=REMOVE_QUEUE"
  - "[  203.051164] [drm:mes_v11_0_submit_pkt_and_poll_completion.constprop.0 [amdgpu]] *ERROR* MES failed to response msg=2"
  - "HIQ MQD's queue_doorbell_id0 is not 0, Queue preemption time out"
  - "cp queue preemption time out."
  - "[  100.409717] amdgpu 0000:62:00.0: amdgpu: SMU: I'm not done with your previous command: SMN_C2PMSG_66:0x00000011 SMN_C2PMSG_82:0x00000002"
  - "SMU: No response msg_reg: 6 resp_reg: 0"
  - "qcm fence wait loop timeout expired"
  - "The cp might be in an unrecoverable state due to an unsuccessful queues preemption"
kernel.page-fault:
  - "[ 4778.915423] amdgpu 0000:c6:00.0: amdgpu: [gfxhub0] no-retry page fault (src_id:0 ring:24 vmid:3 pasid:32769)"
  - "[ 4778.917054] amdgpu 0000:c6:00.0: amdgpu: VM_L2_PROTECTION_FAULT_STATUS:0x00301031"
  - "amdgpu 0000:01:00.0: amdgpu: GPU fault detected: 146 0x000cc40c"
  - "[mmhub] VMC page fault (src_id:0 ring:153 vm_id:0 pas_id:0)"
kernel.iommu-fault:
  - "amdgpu 0000:07:00.0: AMD-Vi: Event logged [IO_PAGE_FAULT domain=0x0007 address=0xffffc02000 flags=0x0000]"
  - "DMAR: [DMA Read NO_PASID] Request device [04:00.0] fault addr 0xffffe000 [fault reason 0x0c] non-zero reserved fields in PTE"
kernel.uncorrected-error:
  - "RAS poison consumption, unmap queue flow succeeded: client id 10"
  - "[ 8390.785329] amdgpu 0000:68:00.0: {1}uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!"
  - "amdgpu 0000:c3:00.0: amdgpu: 2 uncorrectable hardware errors detected in umc block"
  - "socket: 4, die: 0, 10 new uncorrectable hardware errors detected in umc block"
  - "socket: 4, die: 0, 1 deferred hardware errors detected in total in umc block"
kernel.corrected-error:
  - "amdgpu 0000:c1:00.0: amdgpu: socket: 4, die: 0 1 correctable hardware errors detected in total in gfx block, no user action is needed."
kernel.gpu-lost: ["amdgpu: device lost from bus!"]
kernel.overheated: ["amdgpu 0000:04:00.0: ERROR: GPU over temperature range(SW CTF) detected!"]
kernel.throttled: ["amdgpu: WARN: GPU thermal throttling temperature reached, expect performance decrease."]
kernel.pcie-error:
  - "[  724.974275] pcieport 0000:97:02.0: PCIe Bus Error: severity=Uncorrected (Non-Fatal), type=Transaction Layer, (Requester ID)"
  - "pcieport 0000:00:02.0: PCIe Bus Error: severity=Uncorrectable (Non-Fatal), type=Transaction Layer"
kernel.pcie-corrected: ["pcieport 0000:00:1c.5: PCIe Bus Error: severity=Corrected, type=Physical Layer, (Receiver ID)"]
kernel.firmware-missing:
  - '[    4.032801] amdgpu 0000:43:00.0: gfx9: Failed to load firmware "amdgpu/vega20_rlc.bin"'
  - '[    9.605988] amdgpu 0000:23:00.0: Failed to load gpu_info firmware "amdgpu/arcturus_gpu_info.bin"'
kernel.init-failed:
  - "[    9.292134] amdgpu 0000:83:00.0: amdgpu: Fatal error during GPU init"
  - "[    9.292551] amdgpu: probe of 0000:83:00.0 failed with error -12"
kernel.no-pcie-atomics: ["kfd kfd: skipped device 1002:67df, PCI rejects atomics"]
kernel.gpu-unsupported: ["PITCAIRN  not supported in kfd"]
kernel.crash:
  - "[  123.330381] BUG: unable to handle kernel paging request at ffffffffc01b04df"
  - "[  123.330590] Oops: 0000 [#1] SMP"
kernel.machine-check: ["mce: [Hardware Error]: Machine check events logged"]
kernel.out-of-memory: ["Memory cgroup out of memory: Killed process 48211 (python3)"]
kernel.driver-error: ["[Mon Dec 18 08:34:36 2023] [drm:psp_hw_start [amdgpu]] *ERROR* PSP create ring failed!"]

runtime.kfd-permission: ["Unable to open /dev/kfd read-write: Permission denied"]
runtime.kfd-missing:
  - "Unable to open /dev/kfd read-write: No such file or directory"
  - 'error gathering device information while adding custom device "/dev/kfd": no such file or directory'
runtime.kfd-no-gpu: ["Unable to open /dev/kfd read-write: Cannot allocate memory"]
runtime.driver-not-loaded:
  - "ROCk module is NOT loaded, possibly no GPU devices"
  - "ERROR:root:Driver not initialized (amdgpu not found in modules)"
runtime.out-of-resources: ["Call returned HSA_STATUS_ERROR_OUT_OF_RESOURCES", "Call returned 4104"]
runtime.no-device:
  - "RuntimeError: No HIP GPUs are available"
  - "RuntimeError: HIP error: hipErrorNoDevice"
  - "RuntimeError: HIP error: no ROCm-capable device is detected"
runtime.driver-too-old: ["HSA Error: Incompatible kernel and userspace, Vega 20 disabled. Upgrade amdgpu."]
runtime.no-code-for-gpu:
  - "hipErrorNoBinaryForGpu: Unable to find code object for all current devices!"
  - "Coudn't find binary for current devices!"
  - "RuntimeError: HIP error: invalid device function"
  - "Search for `hipErrorInvalidDeviceFunction' in ROCm documentation for more information."
runtime.hcc-no-kernel: ["### HCC RUNTIME ERROR: Fail to find compatible kernel"]
runtime.no-device-code: ["No device code available for function:"]
runtime.rocblas-no-kernels: ["rocBLAS error: Cannot read /opt/rocm/lib/rocblas/library/TensileLibrary.dat"]
runtime.memory-fault:
  - "Memory access fault by GPU node-1 on address 0x28000. Reason: Page not present or supervisor privilege."
  - "Device::callbackQueue aborting with error : HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION: The agent attempted to access memory beyond the largest legal address. code: 0x29"
runtime.gpu-hang: ["HW Exception by GPU node-1 (Agent handle: 0x2f0fbb70) reason :GPU Hang"]
runtime.out-of-memory:
  - "torch.OutOfMemoryError: HIP out of memory. Tried to allocate 2.00 GiB."
  - "AMReX_GpuDevice.cpp line 402 hipErrorOutOfMemory !!!"
runtime.iommu-mode: ['NCCL WARN Missing "iommu=pt" from kernel command line which can lead to system instablity or hang!']
runtime.ipc-failed: ["NCCL WARN hipIpcGetMemHandle failed : invalid argument"]
runtime.unpinned-copy: ["UnpinnedCopyEngine::CopyHostToDevice()"]

miopen.database-unwritable: ["Internal error while accessing SQLite database: unable to open database file"]
miopen.database-locked: ["Internal error while accessing SQLite database: locking protocol"]
miopen.no-tuning-database: ["MIOpen(HIP): Warning [SQLiteBase] Unable to read system database file:gfx900_56.kdb Performance may degrade", "MIOpen(HIP): Warning [SQLiteBase] Missing system database file: gfx1030_40.kdb Performance may degrade."]
miopen.unsupported-scaling: ["MIOpen Error: /data/repo/MIOpen/src/ocl/activ_ocl.cpp:47: Only alpha=1 and beta=0 is supported"]
miopen.call-failed:
  - "RuntimeError: miopenStatusUnknownError"
  - "Check failed: status == miopenStatusSuccess (7 vs. 0)  miopenStatusUnknownError"

caffe.softmax-overflow: ["Iteration 100, loss = 87.3365", "Train net output #0: loss = 87.3365 (* 1 = 87.3365 loss)"]
caffe.loss-not-a-number: ["Iteration 100, loss = nan", "Iteration 100, loss = -nan"]
caffe.database-in-use: ["Check failed: status.ok() Failed to open leveldb mnist-train-leveldb"]
caffe.wrong-snapshot: ["Check failed: state.history_size() == history_.size() (0 vs. 14) Incorrect length of history blobs."]
caffe.cpu-only-build: ["Cannot use GPU in CPU-only Caffe: check mode."]

install.module-key-rejected: ["modprobe: ERROR: could not insert 'amdgpu': Key was rejected by service"]
install.dkms-build: ["Error! Bad return status for module build on kernel: 6.14.0-24-generic (x86_64)"]
install.kernel-headers: ["Error! Your kernel headers for kernel 3.16.0-36-generic cannot be found."]
install.key-expired: ["The following signatures were invalid: EXPKEYSIG 9386B48A1A693C5C"]
install.key-missing:
  - "The following signatures couldn't be verified because the public key is not available: NO_PUBKEY 9386B48A1A693C5C"
  - "Sub-process /usr/bin/sqv returned an error code (1), error message is: Missing key CA8BB4727A47B4D09B4EE8969386B48A1A693C5C, which is needed to verify signature."
install.key-sha1:
  - "Signing key on CA8BB4727A47B4D09B4EE8969386B48A1A693C5C is not bound"
  - "SHA1 is not considered secure since 2026-02-01"
install.rocm-dkms-gone: ["E: Unable to locate package rocm-dkms"]
install.extra-repository: ["nothing provides perl-URI-Encode"]
install.apt-locked: ["E: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 1234 (apt-get)"]
install.dpkg-interrupted: ["E: dpkg was interrupted, you must manually run 'dpkg --configure -a' to correct the problem."]
install.no-repository: ["E: The repository 'https://repo.radeon.com/rocm/apt/6.9 noble Release' does not have a Release file."]

build.cxx-library-missing: ["fatal error: 'cmath' file not found", "/usr/bin/ld: cannot find -lstdc++"]
build.rocm-not-on-path:
  - "make: hipconfig: Command not found"
  - "Must define exactly one of __HIP_PLATFORM_HCC__ or __HIP_PLATFORM_NVCC__"
build.guessed-nvidia: ["Can't exec \"/usr/local/cuda/bin/nvcc\": No such file or directory"]
build.hcc-missing: ["Can't exec \"/opt/rocm/hcc/bin/hcc\""]
build.profiler-header: ["fatal error: 'CXLActivityLogger.h' file not found"]
build.protobuf-mismatch: ["#error This file was generated by a newer version of protoc which is"]
build.miopen-mismatch: ["error: use of undeclared identifier 'miopenDouble'"]
build.opencv-codecs-unlinked: ["undefined reference to `cv::imread(cv::String const&, int)'"]
build.opencv-codecs-absent: ["/usr/bin/ld: cannot find -lopencv_imgcodecs"]

system.disk-full: ["OSError: [Errno 28] No space left on device", "E: You don't have enough free space in /var/cache/apt/archives/."]
system.out-of-memory: ["DefaultCPUAllocator: can't allocate memory: you tried to allocate 4000000000000 bytes."]
system.no-network: ["Temporary failure resolving 'repo.radeon.com'", "curl: (6) Could not resolve host: repo.radeon.com"]
system.docker-permission:
  - "Got permission denied while trying to connect to the Docker daemon socket at unix:///var/run/docker.sock"
  - "permission denied while trying to connect to the docker API at unix:///var/run/docker.sock"
system.docker-stopped:
  - "Cannot connect to the Docker daemon at unix:///var/run/docker.sock. Is the docker daemon running?"
  - "failed to connect to the docker API at unix:///var/run/docker.sock; check if the path is correct and if the daemon is running"
system.library-missing: ["./square: error while loading shared libraries: libamdhip64.so.6: cannot open shared object file: No such file or directory"]
