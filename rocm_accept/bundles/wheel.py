"""A wheel of the very toolkit that is running, whether that came from a checkout, a wheel or a git address."""

from importlib.metadata import Distribution
from pathlib import Path

from wheel.wheelfile import WheelFile

PACKAGE = Path(__file__).parents[1]
_WHEEL = "Wheel-Version: 1.0\nGenerator: rocm-accept\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def write_own_wheel(installed: Distribution, folder: Path) -> Path:
    path = folder / f"rocm_accept-{installed.version}-py3-none-any.whl"
    with WheelFile(path, "w") as wheel:
        # Each top-level entry alone, since in a checkout some are links, which `rglob` does not enter.
        for file in sorted(file for entry in PACKAGE.iterdir() for file in (entry, *entry.rglob("*"))):
            if file.is_file() and "__pycache__" not in file.parts:
                wheel.write(str(file), file.relative_to(PACKAGE.parent).as_posix())
        described = installed.read_text("METADATA") or installed.read_text("PKG-INFO")
        files = {"METADATA": described, "entry_points.txt": installed.read_text("entry_points.txt"), "WHEEL": _WHEEL}
        for name, text in files.items():
            wheel.writestr(f"{wheel.dist_info_path}/{name}", text or "")
    return path
