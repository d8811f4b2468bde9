"""Opens Fabric connections as the user's own `ssh` would, and only to hosts whose key is already known.

OpenSSH reads the configuration and the known hosts, since Paramiko knows neither `Include` nor wildcards.
"""

import logging
import shutil
import subprocess
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import paramiko
from fabric import Config, Connection
from paramiko.hostkeys import HostKeyEntry

from rocm_accept.errors import HostLost, InputError, NotReady
from rocm_accept.hosts.names import Address, parse_address

CONNECT_TIMEOUT = 20
SSH_ERRORS = (paramiko.SSHException, OSError, EOFError)
MOST_JUMPS = 10

# Its failures reach the user as ours.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


class _KnownKeysOnly(paramiko.MissingHostKeyPolicy):
    """Fabric's default trusts any key."""

    def missing_host_key(self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey) -> None:
        raise HostLost(
            f"the host key of {hostname} is unknown or revoked ({key.get_name()} {key.fingerprint}).\n"
            "Check that fingerprint, and connect once with `ssh` to add it to known_hosts."
        )


class Connector:
    """Shares each jump host among the hosts behind it, which a crowd of logins would overrun."""

    def __init__(self, config_file: Path | None) -> None:
        if not shutil.which("ssh"):
            raise NotReady("--hosts needs the OpenSSH client, and `ssh` is not on PATH")
        self._file = ["-F", str(config_file)] if config_file else []
        self._jumps: dict[tuple[str, ...], Connection] = {}
        self._lock = threading.RLock()
        self._fabric_config = Config(lazy=True)

    def connect(self, address: Address, through: Connection | None = None, depth: int = 0) -> Connection:
        options = self._options(address)
        gateway = through or self._gateway(options, depth)
        keys = [Path(name).expanduser() for name in options["identityfile"]]
        connection = Connection(
            options["hostname"][0],
            options["user"][0],
            int(options["port"][0]),
            config=self._fabric_config,
            gateway=gateway or False,
            connect_timeout=CONNECT_TIMEOUT,
            connect_kwargs={"key_filename": [str(key) for key in keys if key.is_file()], "look_for_keys": False},
        )
        _trust_known_keys(connection, options)
        try:
            connection.open()
        except (HostLost, *SSH_ERRORS) as error:
            connection.client.close()
            raise HostLost(_explained(error, connection)) from error
        return connection

    def close(self) -> None:
        for jump in reversed(self._jumps.values()):
            jump.close()

    def _options(self, address: Address) -> Mapping[str, list[str]]:
        given = [*(("-l", address.user) * bool(address.user)), *(("-p", str(address.port)) * bool(address.port))]
        argv = ["ssh", "-G", *self._file, *given, *address.options, "--", address.host]
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
        if done.returncode:
            raise InputError(f"ssh: {done.stderr.strip()}")
        options = defaultdict(list)
        for name, _, value in (line.partition(" ") for line in done.stdout.splitlines()):
            options[name].append(value)
        return options

    def _gateway(self, options: Mapping[str, list[str]], depth: int) -> Connection | str | None:
        if options["proxycommand"]:
            command = options["proxycommand"][0]
            for token, name in (("%h", "hostname"), ("%p", "port"), ("%r", "user"), ("%n", "host")):
                command = command.replace(token, "".join(options[name]))
            return command
        if depth > MOST_JUMPS:
            raise HostLost("ProxyJump in the SSH configuration leads round in a circle")
        hops = tuple(hop.removeprefix("ssh://") for line in options["proxyjump"] for hop in line.split(","))
        jump = None
        with self._lock:
            for count, hop in enumerate(hops, 1):
                route = hops[:count]
                if route not in self._jumps or not self._jumps[route].is_connected:
                    self._jumps[route] = self.connect(parse_address(hop, "ProxyJump"), jump, depth + 1)
                jump = self._jumps[route]
        return jump


def _trust_known_keys(connection: Connection, options: Mapping[str, list[str]]) -> None:
    name = connection.host if connection.port == 22 else f"[{connection.host}]:{connection.port}"
    files = [file for kind in ("user", "global") for line in options[f"{kind}knownhostsfile"] for file in line.split()]
    lines = _known_lines("".join(options["hostkeyalias"]) or name, files)
    revoked = {words[3] for words in lines if words[0] == "@revoked"}
    for words in lines:
        if not words[0].startswith("@") and words[2] not in revoked:
            entry = HostKeyEntry.from_line(" ".join([name, *words[1:3]]))
            if entry and entry.key:
                connection.client.get_host_keys().add(name, entry.key.get_name(), entry.key)
    connection.client.set_missing_host_key_policy(_KnownKeysOnly())


def _known_lines(name: str, files: Sequence[str]) -> list[list[str]]:
    lines = []
    for file in [path for path in (Path(file).expanduser() for file in files) if path.is_file()]:
        found = subprocess.run(["ssh-keygen", "-F", name, "-f", file], capture_output=True, text=True, check=False)
        lines += [line.split() for line in found.stdout.splitlines() if not line.startswith("#")]
    return lines


def _explained(error: Exception, connection: Connection) -> str:
    where = f"{connection.user}@{connection.host}:{connection.port}"
    if isinstance(error, HostLost):
        return str(error)
    if isinstance(error, paramiko.BadHostKeyException):
        return (
            f"the host key of {connection.host}:{connection.port} has changed (now {error.key.fingerprint}).\n"
            "If the machine was reinstalled, remove the old key with `ssh-keygen -R` and connect once with `ssh`."
        )
    if isinstance(error, paramiko.AuthenticationException) or "No authentication methods" in str(error):
        return f"{where} accepted none of your keys.\nLoad the right one into the agent with `ssh-add`."
    return f"cannot reach {where}: {error or type(error).__name__}"
