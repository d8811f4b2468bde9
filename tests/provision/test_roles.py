"""What can be checked of the roles without the system that they are for. These plays touch no host."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from rocm_accept.provision.state import ANSIBLE_FOLDER
from tests.rigs.needs import CHECKOUT

pytestmark = pytest.mark.slow

# Only actions that run on the controller, so that no connection is made.
RENDER = """
- hosts: all
  gather_facts: false
  vars_files:
    - "{{ roles }}/rocm_accept/vars/main/releases.yml"
    - "{{ roles }}/rocm_accept/vars/main/derived.yml"
    - "{{ roles }}/rocm_repository/vars/main.yml"
  vars:
    rocm_accept_seen: {stdout_lines: []}
    rocm_accept_table: "{{ rocm_accept_built_in }}"
    rocm_accept_mirrors: {}
    rocm_repository_key_file: KEY
    rocm_repository_this:
      addresses: "{{ rocm_repository_resolved[1:] | map(attribute='url') }}"
      suite: "{{ rocm_repository_suite }}"
  tasks:
    - set_fact: {ansible_facts: "{{ facts }}"}
    - assert:
        that: item in source
        fail_msg: "{{ source }}"
      loop: "{{ lines }}"
      vars:
        source: "{{ lookup('template', roles ~ '/rocm_repository/templates/' ~ file) }}"
"""
RADEON = "https://repo.radeon.com"
CASES = [
    ("Rocky 9.6", "driver", "30.30", [f"baseurl={RADEON}/amdgpu/30.30.4/el/9.6/main/x86_64\n", "gpgcheck=1"]),
    ("RedHat 10.1", "driver", "31.60", [f"baseurl={RADEON}/amdgpu/31.60/el/10/main/x86_64\n"]),
    ("RedHat 9.4", "rocm", "6.2.0", [f"baseurl={RADEON}/rocm/el9/6.2/main\n", "excludepkgs=amdgpu-dkms*"]),
    ("AlmaLinux 10.0", "rocm", "10.1", ["baseurl=https://stable.repo.amd.com/rocm/core/packages/rhel10/x86_64\n"]),
    ("Ubuntu 24.04", "rocm", "7.14", ["https://repo.amd.com/rocm/packages-multi-arch/ubuntu2404 stable main"]),
    ("Debian 12.5", "rocm", "7.2", [f"{RADEON}/rocm/apt/7.2.4 jammy main", f"{RADEON}/graphics/7.2.4/ubuntu jammy"]),
    ("Ubuntu 18.04", "rocm", "2.4", [f"deb [arch=amd64 signed-by=KEY] {RADEON}/rocm/apt/2.4 xenial main"]),
]


def run(program, *arguments):
    programs = Path(sys.executable).parent
    environment = os.environ | {"LC_ALL": "C.UTF-8", "PATH": f"{programs}:{os.environ['PATH']}"}
    done = subprocess.run(
        [programs / program, *arguments],
        cwd=CHECKOUT,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_the_roles_pass_ansible_lint():
    assert "0 failure(s), 0 warning(s)" in run("ansible-lint", "--offline", "--nocolor", "ansible")


def test_the_sources_of_other_systems_are_rendered(tmp_path):
    hosts = {}
    for number, (system, component, release, lines) in enumerate(CASES):
        name, version = system.split()
        apt = name in ("Debian", "Ubuntu")
        facts = {"distribution": name, "distribution_version": version, "os_family": "Debian" if apt else "RedHat"}
        hosts[f"case{number}"] = {
            "facts": facts | {"distribution_major_version": version.split(".")[0], "distribution_release": "other"},
            "rocm_repository_component": component,
            f"rocm_accept_{component}": release,
            "file": "source.list.j2" if apt else "source.repo.j2",
            "lines": lines,
        }
    common = {"roles": str(ANSIBLE_FOLDER / "roles"), "ansible_connection": "local"}
    (tmp_path / "hosts.json").write_text(json.dumps({"all": {"hosts": hosts, "vars": common}}))
    (tmp_path / "render.yml").write_text(RENDER)

    output = run("ansible-playbook", "-i", tmp_path / "hosts.json", tmp_path / "render.yml")

    assert output.count("All assertions passed") == sum(len(lines) for *_, lines in CASES)
