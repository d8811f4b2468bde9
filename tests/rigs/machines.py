"""Machines with AMD GPUs, as far as files and a few programs can show them.

The probes' real scripts run in a real shell. The host only changes the root folder that they start from.
"""

import os
import shutil
from pathlib import Path

import pytest

from rocm_accept.hosts.local import LocalHost
from rocm_accept.probes.scripts import PREAMBLE

# Only these programs exist on a fake machine, so that the real one's Docker or ROCm cannot leak in.
BASICS = "sh head tail cat grep sed awk tr od env stat df dirname uname id date timeout sleep"
CHIPS = {
    "MI300X": (0x74A1, 90402, 304, 192),
    "MI210": (0x740F, 90010, 104, 64),
    "MI25": (0x6860, 90000, 64, 16),
    "RX7900": (0x744C, 110000, 84, 20),
    "Raphael": (0x164E, 100306, 2, 1),
}
BOOT = "11111111-2222-3333-4444-555555555555"


class FakeHost(LocalHost):
    def __init__(self, root, name):
        super().__init__(name)
        self.root = root

    def run(self, argv, timeout=60):
        return super().run(self._moved(argv), timeout)

    def start(self, argv):
        return super().start(self._moved(argv))

    def _moved(self, argv):
        if len(argv) < 3 or not argv[2].startswith(PREAMBLE):
            return argv
        script = argv[2].replace("cd /", f"cd '{self.root}' && PATH=$PWD/bin", 1).replace(":/usr/sbin:/sbin", "")
        # Root would read a file of mode 000.
        plain = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
        return [*plain, *argv[:2], script, *argv[3:]]


class FakeMachine:
    """Ubuntu 24.04 with a readable kernel log and no GPU. The first `add_gpu` loads the in-tree driver."""

    def __init__(self, root, name="gpu01"):
        self.root, self.name = Path(root), name
        self.kernel_log = self.root / "kernel-ring"
        self._cards = self._nodes = 0
        self.write("etc/os-release", 'ID=ubuntu\nID_LIKE=debian\nVERSION_ID="24.04"\nVERSION_CODENAME=noble')
        self.write("proc/sys/kernel/hostname", name)
        self.write("proc/sys/kernel/osrelease", "6.8.0-60-generic")
        self.write("proc/sys/kernel/random/boot_id", BOOT)
        self.write("proc/cpuinfo", "model name\t: AMD EPYC 9554 64-Core Processor")
        self.write("proc/cmdline", "BOOT_IMAGE=/vmlinuz ro iommu=pt")
        self.write("kernel-ring", "[    0.000000] Linux version 6.8.0-60-generic")
        self.program("dmesg", "cat kernel-ring")
        for basic in BASICS.split():
            (self.root / "bin" / basic).symlink_to(shutil.which(basic))

    def host(self):
        return FakeHost(self.root, self.name)

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        # In one step, since a watch may be reading.
        fresh = self.root / f"fresh-{os.getpid()}"
        fresh.write_text(f"{text}\n")
        return fresh.replace(file)

    def program(self, name, script):
        self.write(f"bin/{name}", f"#!/bin/sh\n{script}").chmod(0o755)

    def prints(self, name, text, exit_code=0):
        self.write(f"outputs/{name}", text)
        self.program(name, f"cat outputs/{name}; exit {exit_code}")

    def load_driver(self, version="", package="", on_disk=None):
        """`version` is the module's; the in-tree one has none. `on_disk` is installed but not loaded."""
        self.write("sys/module/amdgpu/initstate", "live")
        self.write("sys/class/kfd/kfd/topology/nodes/0/properties", "cpu_cores_count 64\nsimd_count 0")
        self.write("dev/kfd", "")
        if version:
            self.write("sys/module/amdgpu/version", version)
        installed = version if on_disk is None else on_disk
        self.prints(
            "modinfo", "filename:       /lib/modules/amdgpu.ko" + f"\nversion:        {installed}" * bool(installed)
        )
        if package:
            self.prints("dpkg-query", f"installed amdgpu-dkms {package}")

    def add_card(self, chip="MI300X", address=None, driver="", device_id=None):
        """A card on the bus, behind its own PCIe switch. Returns its address."""
        address = address or f"0000:{0x0A + 0x10 * self._cards:02x}:00.0"
        self._cards += 1
        slot = f"sys/devices/pci/slot{self._cards}"
        for folder, vendor in ((slot, "0x1022"), (f"{slot}/up", "0x1002"), (f"{slot}/up/down/{address}", "0x1002")):
            self.write(f"{folder}/vendor", vendor)
            for which in ("current", "max"):
                self.write(f"{folder}/{which}_link_width", 16)
                self.write(f"{folder}/{which}_link_speed", "32.0 GT/s PCIe")
        self.write(f"{slot}/up/down/vendor", "0x1002")
        link = self.root / "sys/bus/pci/devices" / address
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(self.root / slot / "up/down" / address)
        self.set(address, "class", "0x120000" if chip.startswith("MI3") else "0x030000")
        self.set(address, "device", hex(device_id or CHIPS[chip][0]))
        self.set(address, "uevent", f"DRIVER={driver}\n" * bool(driver) + f"PCI_SLOT_NAME={address}")
        if driver:
            self.set(address, "driver", driver)
        return address

    def add_gpu(self, chip="MI300X", address=None, partitions=1):
        """A working GPU. Returns its address."""
        _, target, units, memory = CHIPS[chip]
        if not (self.root / "sys/module/amdgpu").exists():
            self.load_driver()
        address = self.add_card(chip, address, "amdgpu")
        for name, value in {
            "vbios_version": "113-M3000100-102",
            "mem_info_vram_total": (memory << 30) - (16 << 20),
            "fw_version/mec_fw_version": "0x00000095",
            "fw_version/ta_ras_fw_version": "0x00000000",
            "iommu_group/type": "identity",
            "hwmon/hwmon3/temp2_input": 45000,
            "hwmon/hwmon3/temp2_label": "junction",
            "hwmon/hwmon3/power1_input": 140_000_000,
            "hwmon/hwmon3/power1_label": "PPT",
            "hwmon/hwmon3/freq1_input": 2_100_000_000,
            "hwmon/hwmon3/freq1_label": "sclk",
        }.items():
            self.set(address, name, value)
        if chip.startswith("MI"):
            for block in ("umc", "gfx", "xgmi_wafl"):
                self.set_errors(address, block)
        if chip == "MI300X":
            self.set(address, "current_compute_partition", {1: "SPX", 2: "DPX", 4: "QPX", 8: "CPX"}[partitions])
            self.set(address, "current_memory_partition", "NPS1")
        for part in range(partitions):
            properties = {
                "simd_count": units * 4 // partitions,
                "simd_per_cu": 4,
                "gfx_target_version": target,
                "vendor_id": 0x1002,
                "device_id": CHIPS[chip][0],
                "location_id": int(address[5:7], 16) << 8 | part,
                "domain": int(address[:4], 16),
                "drm_render_minor": 128 + self._nodes,
                "unique_id": 0xABC0000000000000 + self._nodes,
            }
            self.add_node("\n".join(f"{name} {value}" for name, value in properties.items()))
        return address

    def add_node(self, properties):
        self.write(f"dev/dri/renderD{128 + self._nodes}", "")
        self._nodes += 1
        self.write(f"sys/class/kfd/kfd/topology/nodes/{self._nodes}/properties", properties)
        self.write(f"sys/class/kfd/kfd/topology/nodes/{self._nodes}/gpu_id", 1000 + self._nodes)

    def withhold(self, index):
        """Hide a GPU as a device cgroup does: its node is listed, but reading it gives nothing."""
        (self.root / f"sys/class/kfd/kfd/topology/nodes/{index + 1}/properties").write_text("")
        (self.root / f"dev/dri/renderD{128 + index}").chmod(0)

    def card(self, address):
        return self.root / "sys/bus/pci/devices" / address

    def set(self, address, name, value):
        self.write(self.card(address) / name, value)

    def set_errors(self, address, block="umc", ue=0, ce=0, de=0):
        self.set(address, f"ras/{block}_err_count", f"ue: {ue}\nce: {ce}\nde: {de}")

    def log(self, *messages):
        with self.kernel_log.open("a") as ring:
            for message in messages:
                ring.write(f"[{100 + ring.tell() / 1000:12.6f}] {message}\n")

    def deny_kernel_log(self):
        self.program("dmesg", "echo 'dmesg: read kernel buffer failed: Operation not permitted' >&2; exit 1")


@pytest.fixture
def fake_machine(tmp_path):
    return FakeMachine(tmp_path / "machine")
