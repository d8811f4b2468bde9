"""What a host has. An empty text means that the host did not say."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Gpu:
    """One device as ROCm shows it: a whole card, or one partition of it."""

    address: str
    render_minor: int
    uuid: str = ""
    model: str = ""
    gfx: str = ""
    partition: int | None = None
    integrated: bool = False
    memory_bytes: int = 0
    firmware: Mapping[str, str] = field(default_factory=dict)

    @property
    def id(self) -> str:
        """Stable across drivers, unlike an index."""
        return self.address if self.partition is None else f"{self.address}p{self.partition}"

    @property
    def render_node(self) -> str:
        return f"/dev/dri/renderD{self.render_minor}"


@dataclass(frozen=True)
class Machine:
    hostname: str = ""
    system: str = ""
    system_version: str = ""
    kernel: str = ""
    cpu: str = ""
    uid: int = 0
    gid: int = 0
    # In the order of ROCm's own indices.
    gpus: tuple[Gpu, ...] = ()
    # PCI addresses of AMD GPUs, whether or not a driver has taken them.
    on_bus: tuple[str, ...] = ()
    # The numeric groups that own /dev/kfd and the render nodes.
    device_groups: tuple[int, ...] = ()
    # The loaded amdgpu module's version, or "in-tree".
    driver: str = ""
    # The ROCm release installed on the host itself.
    rocm: str = ""
