"""Telling a failure that the sandbox caused from one of the project's own.

A hint turns a red baseline into an error, so each needs evidence from both sides: the failure names a thing, and that
thing is really there outside the sandbox.
"""

import errno
import os
import re
import shlex
import socket
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from gauntlet.core.sandbox.mounts import HOME_NAME, WORK_PREFIX, Access, Mounts, can_read, is_shared

_REFUSED = re.compile(r"(?i)refused|(?:failed to|n't|not) connect|connect call failed|operation not permitted")
_LOCAL_PORT = re.compile(
    r"""(?ix)(?:localhost|127\.0\.0\.1|::1\]?|0\.0\.0\.0)["')]*[\s,:]{1,3}(?:port[\s=:]{1,3})?(\d{2,5})\b"""
)
_OFFLINE = re.compile(
    r"(?i)temporary failure in name resolution|name or service not known|nodename nor servname|network is unreachable"
    r"|could not resolve host|could not translate host name|getaddrinfo (?:ENOTFOUND|EAI_AGAIN)|ENETUNREACH"
    r"|dial tcp: lookup|failed to lookup address"
)
_MISSING = re.compile(r"(?i)no such file|ENOENT|not found|does not exist|cannot open|operation not permitted")
_PATH = re.compile(r"""['"\u2018`](/[^'"\u2019`]+)['"\u2019`]|(?<![\w./:-])(/[^\s'"\u2019`:,)]+)""")
_UNSET = re.compile(
    r"(?i)KeyError|environ|\benv\b|not set|unset|unbound|not defined|undefined|missing|required|must be"
)
_NOT_A_SETTING = re.compile(r"(PYTHON)?HOME|(OLD)?PWD|TMPDIR|SHELL|SHLVL|TERM|PYTHONPATH|VIRTUAL_ENV")


def closed_network(output: str, ports: Collection[int]) -> Iterator[str]:
    if _REFUSED.search(output):
        for port in sorted({int(number) for number in _LOCAL_PORT.findall(output)} - set(ports))[:100]:
            if port < 65536 and _is_served(port):
                yield f"The sandbox keeps commands from port {port} on this machine. Pass --allow-port {port}."
    if _OFFLINE.search(output):
        yield "The sandbox keeps commands off the network. Pass --allow-network."


def hidden_paths(output: str, view: Mounts, never: Collection[Path]) -> Iterator[str]:
    """Gauntlet's own folders, the checkout and whole homes are never offered."""
    # In its user namespace, root has no rights over what other users own.
    for closed in re.findall(r"(?m)^bwrap: Can't find source path (.*): Permission denied$", output):
        yield f"The sandbox cannot enter {closed}. Run Gauntlet as the user who owns it."
    ours = [path.resolve() for path in (*never, Path("/dev"), Path("/proc")) if not is_shared(path)]
    for line in _lines(output, _MISSING):
        for quoted, bare in _PATH.findall(line):
            path = Path.home() / (quoted or bare).rpartition(f"/{HOME_NAME}/")[2]  # Not the command's private home.
            if not can_read(path) or WORK_PREFIX in str(path) or is_shared(real := path.resolve()):
                continue
            if view.access(real) is Access.HIDDEN and not any(map(real.is_relative_to, ours)):
                # A server makes its socket anew each time, so it is the folder that lasts.
                wanted = path.parent if path.is_socket() and not is_shared(path.parent) else path
                yield f"The sandbox hides {path}. Pass --allow-path {shlex.quote(str(wanted))}."


def withheld_variables(output: str, unavailable: Collection[str]) -> Iterator[str]:
    for line in _lines(output, _UNSET):
        for name in re.findall(r"\b[A-Z][A-Z0-9_]{2,}\b", line):
            if name in os.environ and name not in unavailable and not _NOT_A_SETTING.fullmatch(name):
                yield f"Commands do not get the variable {name}. Pass --allow-variable {name}."


def _lines(output: str, pattern: re.Pattern[str]) -> list[str]:
    return [line for line in dict.fromkeys(line[:2000] for line in output.splitlines()) if pattern.search(line)][:200]


def _is_served(port: int) -> bool:
    """Found out by trying to take the port, so that no service gets a connection that the user did not allow."""
    for family, host in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
        try:
            with socket.socket(family) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, sys.platform == "linux")
                probe.bind((host, port))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                return True
    return False
