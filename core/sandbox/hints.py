"""Finds, in a failure's output, signs that the sandbox caused it. Each hint says what to allow.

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

_HIGHEST_PORT = 65535
# A command can print anything, so the work on its output is bounded.
_MAX_PORTS = 100
_MAX_LINES = 200
_MAX_LINE_CHARACTERS = 2000

# How programs word each kind of failure.
_REFUSED = re.compile(r"(?i)refused|(?:failed to|n't|not) connect|connect call failed|operation not permitted")
_OFFLINE = re.compile(
    r"(?i)temporary failure in name resolution"
    r"|name or service not known"
    r"|nodename nor servname"
    r"|network is unreachable"
    r"|could not resolve host"
    r"|could not translate host name"
    r"|getaddrinfo (?:ENOTFOUND|EAI_AGAIN)"
    r"|ENETUNREACH"
    r"|dial tcp: lookup"
    r"|failed to lookup address"
)
_MISSING = re.compile(r"(?i)no such file|ENOENT|not found|does not exist|cannot open|operation not permitted")
_UNSET = re.compile(
    r"(?i)KeyError|environ|\benv\b|not set|unset|unbound|not defined|undefined|missing|required|must be"
)
_CANNOT_ENTER = re.compile(r"(?m)^bwrap: Can't find source path (.*): Permission denied$")

# localhost:5432, or ('::1', 5432), or host='localhost', port=5432
_LOCAL_PORT = re.compile(
    r"""
    (?: localhost | 127\.0\.0\.1 | ::1\]? | 0\.0\.0\.0 )
    ["')]* [\s,:]{1,3}
    (?: port [\s=:]{1,3} )?
    (\d{2,5}) \b
    """,
    re.IGNORECASE | re.VERBOSE,
)
_ABSOLUTE_PATH = re.compile(
    r"""
      ['"\u2018`] (/[^'"\u2019`]+) ['"\u2019`]      # '/srv/my data', in any kind of quotes
    | (?<![\w./:-]) (/[^\s'"\u2019`:,)]+)           # /srv/data, but not the end of a URL or a relative path
    """,
    re.VERBOSE,
)
_VARIABLE_NAME = re.compile(r"\b[A-Z][A-Z0-9_]{2,}\b")  # DATABASE_URL
# Variables that describe the user's shell or Python, and that no project should be given.
_NOT_A_SETTING = re.compile(r"(PYTHON)?HOME|(OLD)?PWD|TMPDIR|SHELL|SHLVL|TERM|PYTHONPATH|VIRTUAL_ENV")


def withheld_variables(output: str, ignored: Collection[str]) -> Iterator[str]:
    """Yield a hint for each variable that the output misses, and that the user has set."""
    for line in _matching_lines(output, _UNSET):
        for name in _VARIABLE_NAME.findall(line):
            if name in os.environ and name not in ignored and not _NOT_A_SETTING.fullmatch(name):
                yield f"Commands do not get the variable {name}. Pass --allow-variable {name}."


def closed_folders(output: str) -> Iterator[str]:
    """Yield a hint for each folder that bubblewrap could not enter. There, even root has no rights over others'."""
    for folder in _CANNOT_ENTER.findall(output):
        yield f"The sandbox cannot enter {folder}. Run Gauntlet as the user who owns it."


def hidden_paths(output: str, mounts: Mounts, never: Collection[Path]) -> Iterator[str]:
    """Yield a hint for each path that the output misses, and that the sandbox hides.

    Nothing under `never` is offered, such as the checkout and Gauntlet's own folders. Nor is a whole shared folder.
    """
    off_limits = [path.resolve() for path in (*never, Path("/dev"), Path("/proc")) if not is_shared(path)]
    for path in _missing_paths(output):
        if not can_read(path) or WORK_PREFIX in str(path):
            continue
        real = path.resolve()
        if is_shared(real) or any(map(real.is_relative_to, off_limits)):
            continue
        if mounts.access(real) is Access.HIDDEN:
            yield f"The sandbox hides {path}. Pass --allow-path {shlex.quote(str(_path_to_allow(path)))}."


def closed_network(output: str, open_ports: Collection[int]) -> Iterator[str]:
    """Yield a hint for each refused port that is served outside the sandbox, and one if the network was missed."""
    if _REFUSED.search(output):
        named = set(map(int, _LOCAL_PORT.findall(output)))
        closed = sorted(named - set(open_ports))
        for port in closed[:_MAX_PORTS]:
            if port <= _HIGHEST_PORT and _is_served(port):
                yield f"The sandbox keeps commands from port {port} on this machine. Pass --allow-port {port}."
    if _OFFLINE.search(output):
        yield "The sandbox keeps commands off the network. Pass --allow-network."


def _missing_paths(output: str) -> Iterator[Path]:
    """Yield the paths that the output calls missing. One in the command's private home is moved to the user's."""
    for line in _matching_lines(output, _MISSING):
        for quoted, bare in _ABSOLUTE_PATH.findall(line):
            # With no private home in it, this is the whole path, and joining an absolute path changes nothing.
            after_private_home = (quoted or bare).rpartition(f"/{HOME_NAME}/")[2]
            yield Path.home() / after_private_home


def _path_to_allow(path: Path) -> Path:
    # A server makes its socket anew each time, so it is the folder that lasts.
    if path.is_socket() and not is_shared(path.parent):
        return path.parent
    return path


def _matching_lines(output: str, pattern: re.Pattern[str]) -> list[str]:
    distinct = dict.fromkeys(line[:_MAX_LINE_CHARACTERS] for line in output.splitlines())
    matching = [line for line in distinct if pattern.search(line)]
    return matching[:_MAX_LINES]


def _is_served(port: int) -> bool:
    """Return whether something listens on a port. It tries to bind it, so no service gets an unwanted connection."""
    for family, host in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
        try:
            with socket.socket(family) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, sys.platform == "linux")
                probe.bind((host, port))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                return True
    return False
