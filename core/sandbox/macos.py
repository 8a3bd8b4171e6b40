"""The sandbox on macOS: a Seatbelt profile, in which the last rule that matches wins."""

import re
import subprocess
from collections.abc import Collection, Sequence
from pathlib import Path

from gauntlet.core.sandbox.mounts import Access, Mounts

REMEDY = "Run Gauntlet outside any other sandbox: macOS does not nest them."
_BASE = Path(__file__).with_name("seatbelt.sb")
_ONLINE = """(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.dnssd.service")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))"""


def confine(
    argv: Sequence[str], view: Mounts, *, network: bool, closed_ports: Collection[int], granted: Collection[Path]
) -> list[str]:
    """Paths go in as parameters, so no name can be read as part of the profile."""
    profile, parameters = [_BASE.read_text("utf-8")], []
    for number, (path, access) in enumerate(view.rules.items()):
        parameters += ["-D", f"P{number}={path}"]
        place = f'(subpath (param "P{number}"))'
        profile.append(f"({'deny' if access is Access.HIDDEN else 'allow'} file-read* file-map-executable {place})")
        profile.append(f"({'allow' if access is Access.WRITE else 'deny'} file-write* {place})")
        verdict = "allow" if access is Access.WRITE or path in map(Path.resolve, granted) else "deny"
        profile.append(f"({verdict} network-outbound (remote unix-socket {place}))")
        if access is Access.WRITE:
            profile.append(f"(allow network-bind (local unix-socket {place}))")
    profile.append("(allow file-read-metadata (vnode-type DIRECTORY))")  # realpath must pass through hidden folders.
    if network:
        profile.append(_ONLINE)
    else:
        profile += [f'(deny network-outbound (remote ip "localhost:{port}"))' for port in sorted(closed_ports)]
    return ["/usr/bin/sandbox-exec", *parameters, "-p", "\n".join(profile), *argv]


def listening_ports() -> set[int]:
    """macOS has no private loopback, so the ports of whatever is already serving there are closed one by one."""
    table = subprocess.run(["/usr/sbin/netstat", "-an", "-p", "tcp"], capture_output=True, text=True, check=True).stdout
    return {int(port) for port in re.findall(r"\.(\d+)\s+\S+\s+LISTEN", table)}
