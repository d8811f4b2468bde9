# Messages of the kernel. Only this file is applied to the kernel log of a job.
gpu-reset:
  outcome: fail
  summary: The driver reset a GPU
  signs: [GPU reset begin, GPU reset(, GPU reset failed, GPU reset succeeded, VRAM is lost due to GPU reset, Mode2 reset failed]
  cause: The GPU hung or met an error that it could not correct, and lost the work that it held.
  next_step: Read the lines before it. If another driver does the same, suspect the card, its power or its cooling.
  source: https://github.com/ROCm/legacy-rocm-build/issues/6273
queue-reset:
  outcome: fail
  summary: The driver reset a compute queue
  signs: [queue id 0x]
  pattern: 'at pasid \w+ is reset'
  cause: The queue hung. Newer drivers reset it alone where older ones reset the whole GPU.
  next_step: Run again. If it recurs, try another driver and its firmware; then another card.
  source: Linux, drivers/gpu/drm/amd/amdkfd
gpu-hang:
  outcome: fail
  summary: A GPU stopped answering the driver
  signs:
    - " timeout, signaled seq="
    - " timeout, but soft recovered"
    - failed to respond to msg=
    - MES failed to response msg=
    - qcm fence wait loop timeout
    - unsuccessful queues preemption
    - Queue preemption failed for queue
    - ueue preemption time out
    - "SMU: I'm not done with your previous command"
    - "SMU: No response"
  cause: A queue is stuck, or the firmware that schedules queues or manages power.
  next_step: Reboot and run again. If it recurs, try another driver and its firmware; then another card.
  source: https://github.com/ROCm/legacy-rocm-build/issues/6273 and https://github.com/ROCm/legacy-rocm-build/issues/407
page-fault:
  outcome: fail
  summary: A GPU touched memory that was not mapped for it
  signs: ["] page fault", retry page fault, VMC page fault, _PROTECTION_FAULT_STATUS, "GPU fault detected:"]
  cause: A fault in a GPU program, the driver or the firmware, or failing memory.
  next_step: Check that the process named is the test's. Run again on another GPU and another driver to see which it follows.
  source: https://github.com/ROCm/amdgpu/issues/172 and https://github.com/ROCm/legacy-rocm-build/issues/2642
iommu-fault:
  outcome: fail
  summary: The IOMMU refused a device's memory access
  signs: [IO_PAGE_FAULT, "DMAR: [DMA "]
  pattern: 'IO_PAGE_FAULT|Request device'
  cause: The device used an address that it had not been given, often in a copy between GPUs.
  next_step: Boot with iommu=pt. If it recurs, try another driver.
  source: https://github.com/ROCm/legacy-rocm-build/issues/2196
uncorrected-error:
  outcome: fail
  summary: A GPU reported an uncorrected hardware error
  signs: [uncorrectable hardware error, deferred hardware error, RAS poison consumption]
  pattern: '\b[1-9]\d* (new )?(uncorrectable|deferred) hardware error|ERREVENT_ATHUB_INTERRUPT|poison'
  cause: Data in the GPU's memory, caches or links was damaged beyond repair.
  next_step: Save the kernel log, reboot and run again. If errors return, replace the GPU.
  source: https://github.com/ROCm/legacy-rocm-build/issues/4021
corrected-error:
  outcome: warning
  summary: A GPU corrected a hardware error
  signs: [" correctable hardware error"]
  pattern: '\b[1-9]\d* (new )?correctable hardware error'
  cause: No data was lost.
  next_step: Have the GPU looked at if every run adds more.
  source: amd/node-scraper, nodescraper/plugins/inband/dmesg/dmesg_analyzer.py
gpu-lost:
  outcome: fail
  summary: A GPU left the PCI bus
  signs: [device lost from bus]
  cause: The card lost its power or its link.
  next_step: Power the machine off and on, and check the card's seating, riser and power cables.
  source: Linux, drivers/gpu/drm/amd/amdgpu
overheated:
  outcome: fail
  summary: A GPU reached its critical temperature
  signs: [GPU over temperature range, Critical Temperature Fault]
  cause: Its cooling has failed. The driver powers the machine off.
  next_step: Check fans, airflow and the heat sink before running anything else.
  source: Linux, drivers/gpu/drm/amd/pm
throttled:
  outcome: warning
  summary: A GPU slowed itself down
  signs: [GPU is throttled, GPU thermal throttling temperature reached]
  cause: It reached a temperature or power limit.
  next_step: Look at the run's temperatures, and check the cooling.
  source: amd/node-scraper, nodescraper/plugins/inband/dmesg/dmesg_analyzer.py
pcie-error:
  outcome: fail
  summary: A PCIe link reported an uncorrected error
  signs: ["PCIe Bus Error: severity=Uncorrect"]
  cause: A card, riser or slot is faulty or badly seated.
  next_step: Find the devices below that address with `lspci -t`, and reseat them.
  source: Linux, Documentation/PCI/pcieaer-howto.rst
pcie-corrected:
  outcome: warning
  summary: A PCIe link corrected an error
  signs: ["PCIe Bus Error: severity=Correct"]
  cause: The link's signal is marginal. No data was lost.
  next_step: If there are many, reseat the card or change its riser.
  source: Linux, Documentation/PCI/pcieaer-howto.rst
firmware-missing:
  outcome: fail
  summary: The driver could not load a GPU's firmware
  signs: ['firmware "amdgpu/']
  pattern: '[Ff]ailed to load'
  cause: The firmware files are missing, or older than the GPU.
  next_step: Install the driver's firmware package (or linux-firmware), rebuild the initramfs and reboot.
  source: https://github.com/ROCm/legacy-rocm-build/issues/1357
init-failed:
  outcome: fail
  summary: The driver could not start a GPU
  signs: [Fatal error during GPU init, "amdgpu: probe of ", probe with driver amdgpu failed]
  yields_to: [kernel.firmware-missing]
  cause: The card did not come up. Error -12 usually means that the board left no address space for it.
  next_step: Turn on Above 4G Decoding and Resizable BAR in the firmware set-up. Otherwise check the card and its bridge.
  source: https://github.com/ROCm/legacy-rocm-build/issues/6281 and https://github.com/ROCm/legacy-rocm-build/issues/2747
no-pcie-atomics:
  outcome: fail
  summary: The driver passed over a GPU because its slot lacks PCIe atomics
  signs: [PCI rejects atomics]
  cause: This GPU needs PCIe 3.0 atomics from the processor and from every bridge on the way.
  next_step: Use a slot that is wired to the processor, or another board or GPU.
  source: https://github.com/ROCm/legacy-rocm-build/issues/1214
gpu-unsupported:
  outcome: warning
  summary: The driver offers no compute on a GPU
  signs: [not supported in kfd]
  cause: The GPU is too old for ROCm, or too new for this driver.
  next_step: Use a supported GPU, or a newer driver.
  source: https://github.com/ROCm/legacy-rocm-build/issues/2232
crash:
  outcome: fail
  summary: The kernel met a bug of its own
  signs: ["BUG: unable to handle", "BUG: kernel NULL pointer", "BUG: soft lockup", kernel BUG at, Kernel panic -, "Oops: "]
  pattern: 'BUG|panic|Oops: .*\[#\d+\]'
  cause: A driver or the hardware failed. The kernel cannot be trusted until it restarts.
  next_step: Save the trace below this line, and reboot. If it names amdgpu, try another driver.
  source: https://github.com/ROCm/amdgpu/pull/113
machine-check:
  outcome: warning
  summary: The processor or the board reported a hardware error
  signs: ["[Hardware Error]: "]
  pattern: '^(?!.*amdgpu)'
  cause: Memory, a processor or a bus had an error, which may have been corrected.
  next_step: Read the lines around it, and the management controller's event log.
  source: amd/node-scraper, nodescraper/plugins/inband/dmesg/dmesg_analyzer.py
out-of-memory:
  outcome: warning
  summary: The kernel killed a process for lack of memory
  signs: ["ut of memory: Kill"]
  cause: The host, or the container or batch job, ran out of main memory.
  next_step: If it was the test's process, allow more memory or test fewer GPUs at once.
  source: amd/node-scraper, nodescraper/plugins/inband/dmesg/dmesg_analyzer.py
driver-error:
  outcome: warning
  summary: The driver logged an error that the catalogue does not know
  signs: ["*ERROR*", "WARNING: CPU:"]
  pattern: 'amdgpu|amdkfd'
  yields_to: [kernel.gpu-reset, kernel.gpu-hang, kernel.page-fault, kernel.init-failed, kernel.crash]
  cause: It may be harmless, as those about displays often are.
  next_step: Read it in the kernel log, and see whether the previous driver logs it too.
  source: https://github.com/ROCm/legacy-rocm-build/issues/2747
