"""Hosts from a site's inventory, read by Ansible itself so that plug-ins and `host_vars` count."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rocm_accept.errors import InputError
from rocm_accept.hosts.names import Address

# By default Ansible only warns, and goes on with fewer hosts than the file names.
_STRICT = {
    "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "true",
    "ANSIBLE_HOST_PATTERN_MISMATCH": "error",
    "ANSIBLE_NOCOLOR": "true",
}


def inventory_addresses(path: Path, group: str) -> list[Address]:
    argv = [sys.executable, "-m", "ansible", "inventory", f"--inventory={path}", "--list", f"--limit={group or 'all'}"]
    done = subprocess.run(
        argv, env=os.environ | _STRICT, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise InputError(f"--hosts: Ansible cannot read {path}{group and ':'}{group}:\n{done.stderr.strip()}")
    listing = json.loads(done.stdout)
    variables = listing.pop("_meta")["hostvars"]
    names = dict.fromkeys(name for members in listing.values() for name in members.get("hosts", ()))
    return [_address(_plain(name), variables.get(_plain(name), {}), path) for name in names]


def _plain(value: Any) -> str:
    """Ansible wraps text that it will not treat as a template."""
    return str(value["__ansible_unsafe"] if isinstance(value, dict) and "__ansible_unsafe" in value else value)


def _address(name: str, variables: Mapping[str, Any], path: Path) -> Address:
    def variable(*names: str) -> str:
        found = next((each for each in names if variables.get(f"ansible_{each}")), None)
        value = _plain(variables[f"ansible_{found}"]) if found else ""
        if "{{" in value:
            raise InputError(f"{path}: ansible_{found} of {name} is a template; write the value itself")
        return value

    key, port = variable("ssh_private_key_file", "private_key_file"), variable("port", "ssh_port") or "0"
    if not port.isdigit():
        raise InputError(f"{path}: ansible_port of {name} is {port!r}, not a number")
    return Address(
        name,
        variable("host", "ssh_host") or name,
        variable("user", "ssh_user"),
        int(port),
        (*(("-i", key) if key else ()), *shlex.split(f"{variable('ssh_common_args')} {variable('ssh_extra_args')}")),
        path,
        is_local=variable("connection") in ("local", "ansible.builtin.local"),
    )
