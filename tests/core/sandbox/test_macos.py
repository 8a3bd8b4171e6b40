"""The text of the Seatbelt profile. Only macOS can show that it is enforced, in test_sandbox_confinement.py."""

import re
from pathlib import Path

from gauntlet.core.sandbox import macos
from gauntlet.core.sandbox.mounts import Mounts


def confine(folder, **options):
    home, tree = folder / "home", folder / 'home/") (allow default'
    tree.mkdir(parents=True)
    view = Mounts.of(hidden=[home], readable=[folder], writable=[tree], cwd=tree, cache=home / "cache")
    argv = macos.confine(["make"], view, granted=[], **options)
    names = {Path(path): name for name, _, path in (word.partition("=") for word in argv[2:-3:2])}
    return argv[-2], [names[path] for path in (folder, home, tree)]


def test_narrower_rules_come_later_and_no_path_is_in_the_text(tmp_path):
    profile, (shown, home, tree) = confine(tmp_path, network=False, closed_ports=[5432])
    verdicts = re.findall(r'\((allow|deny) file-(read|write)\* .*\(param "(\w+)"\)', profile)
    assert [verdict for verdict in verdicts if verdict[2] in (shown, home, tree)] == [
        *(("allow", "read", shown), ("deny", "write", shown)),
        *(("deny", "read", home), ("deny", "write", home)),
        *(("allow", "read", tree), ("allow", "write", tree)),
    ]
    assert "allow default" not in profile
    assert profile.count("(") == profile.count(")")
    assert profile.endswith('(deny network-outbound (remote ip "localhost:5432"))')
    assert '"*:*"' not in profile


def test_the_network_opens_addresses_but_not_unix_sockets(tmp_path):
    profile, _ = confine(tmp_path, network=True, closed_ports=[5432])
    assert '(remote ip "*:*")' in profile
    assert "5432" not in profile
    assert "network*" not in profile
