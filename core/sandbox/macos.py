"""The sandbox on macOS: a Seatbelt profile, in which the last rule that matches wins."""

import re
import subprocess
from collections.abc import Collection, Sequence
from pathlib import Path

from gauntlet.core.sandbox.mounts import Access, Mounts

REMEDY = "Run Gauntlet outside any other sandbox: macOS does not nest them."
_BASE_PROFILE = Path(__file__).with_name("seatbelt.sb")
_ALLOW_NETWORK = """(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.dnssd.service")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))"""
_LISTENING_PORT = re.compile(r"\.(\d+)\s+\S+\s+LISTEN")  # tcp4  0  0  127.0.0.1.5432  *.*  LISTEN


def confine(
    argv: Sequence[str], mounts: Mounts, *, network: bool, closed_ports: Collection[int], granted: Collection[Path]
) -> list[str]:
    """Return the command that runs `argv` under Seatbelt."""
    real_granted = [path.resolve() for path in granted]
    profile = [_BASE_PROFILE.read_text("utf-8")]
    parameters = []
    for number, (path, access) in enumerate(mounts.rules.items()):
        # Paths go in as parameters, so that no name can be read as part of the profile.
        parameters += ["-D", f"P{number}={path}"]
        profile += _rules_for(f'(subpath (param "P{number}"))', access, is_granted=path in real_granted)
    profile.append("(allow file-read-metadata (vnode-type DIRECTORY))")  # realpath must pass through hidden folders.
    if network:
        profile.append(_ALLOW_NETWORK)
    else:
        for port in sorted(closed_ports):
            profile.append(f'(deny network-outbound (remote ip "localhost:{port}"))')
    return ["/usr/bin/sandbox-exec", *parameters, "-p", "\n".join(profile), *argv]


def _rules_for(place: str, access: Access, *, is_granted: bool) -> list[str]:
    """Return the rules on reading, writing and Unix sockets for one path."""
    may_read = access is not Access.HIDDEN
    may_write = access is Access.WRITE
    rules = [
        f"({_allow_if(may_read)} file-read* file-map-executable {place})",
        f"({_allow_if(may_write)} file-write* {place})",
        f"({_allow_if(may_write or is_granted)} network-outbound (remote unix-socket {place}))",
    ]
    if may_write:
        rules.append(f"(allow network-bind (local unix-socket {place}))")
    return rules


def _allow_if(condition: bool) -> str:
    return "allow" if condition else "deny"


def listening_ports() -> set[int]:
    """Return the TCP ports that are now served. macOS has no private loopback, so these are closed one by one."""
    netstat = subprocess.run(["/usr/sbin/netstat", "-an", "-p", "tcp"], capture_output=True, text=True, check=True)
    return set(map(int, _LISTENING_PORT.findall(netstat.stdout)))
