"""The `provision` section of rocm-accept.yaml."""

import shlex
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, StringConstraints

from rocm_accept.releases.table import Address, Key
from rocm_accept.validators.documents import Document

# A list of words, or one text that is split as a shell would split it. No shell runs it.
Argv = Annotated[
    tuple[str, ...], BeforeValidator(lambda given: shlex.split(given) if isinstance(given, str) else given)
]


class ProvisionSettings(Document):
    source: Literal["amd", "distribution"] = "amd"
    # The start of one of AMD's addresses, and what the site serves it as.
    mirrors: dict[Address, Address] = Field(default_factory=dict)
    # For mirrors that the site signs itself.
    mirror_key: Key | None = None
    # Accounts that get the GPUs' groups, beside the one that logs in.
    users: tuple[Annotated[str, StringConstraints(pattern=r"^[^\s:,-][^\s:,]*$")], ...] = ()
    batch_size: int = Field(default=8, ge=1)
    # No further batch starts once more hosts than this have failed.
    max_failures: int = Field(default=0, ge=0)
    # Run on the controller, with {host} standing for the host's name.
    drain: Argv = ()
    undrain: Argv = ()
    # In seconds.
    drain_timeout: int = Field(default=3600, ge=1)
    reboot_timeout: int = Field(default=1800, ge=1)
