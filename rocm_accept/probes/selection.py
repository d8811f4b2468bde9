"""Which of a host's GPUs `--gpus` means."""

import re
from collections.abc import Sequence

from rocm_accept.errors import InputError
from rocm_accept.probes.machine import Gpu, Machine


def select_gpus(machine: Machine, words: Sequence[str] = ()) -> tuple[Gpu, ...]:
    """In ROCm's order. With no words: every discrete GPU, or the integrated one if the host has no other card."""
    wanted = [part for word in words for part in re.split(r"[,\s]+", word) if part]
    if not wanted:
        # A discrete card that the driver lost still counts, so that the integrated GPU never passes in its place.
        has_discrete = any(not card.integrated and card.driver in ("", "amdgpu") for card in machine.cards)
        discrete = tuple(gpu for gpu in machine.gpus if not gpu.integrated)
        return discrete if discrete or has_discrete else machine.gpus
    chosen = {gpu.id for word in wanted for gpu in _named(machine, word)}
    return tuple(gpu for gpu in machine.gpus if gpu.id in chosen)


def _named(machine: Machine, word: str) -> Sequence[Gpu]:
    name = word.lower()
    if name == "all":
        return machine.gpus
    if span := re.fullmatch(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", name):
        first, last = int(span[1]), int(span[2] or span[1])
        found = list(machine.gpus[first : last + 1]) if last < len(machine.gpus) else []
    else:
        spellings = {name, f"0000:{name}", f"gpu-{name}"}
        found = [gpu for gpu in machine.gpus if spellings & {gpu.id, gpu.address, gpu.uuid.lower()}]
    if not found:
        known = ", ".join(f"{index} ({gpu.id})" for index, gpu in enumerate(machine.gpus)) or "none"
        offering = {gpu.address for gpu in machine.gpus}
        silent = ", ".join(card.address for card in machine.cards if card.address not in offering)
        hint = f" It offers nothing for {silent} on the bus; `rocm-accept doctor` says why." if silent else ""
        raise InputError(
            f"--gpus {word} names no GPU of {machine.hostname or 'this host'}. Give indices, PCI addresses or UUIDs. "
            f"The driver offers: {known}.{hint}"
        )
    return found
