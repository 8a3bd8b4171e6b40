"""The text of the Seatbelt profile. Only macOS can show that it is enforced, in test_confinement.py."""

import re

import pytest

from gauntlet.core.sandbox import macos
from gauntlet.core.sandbox.mounts import Mounts

FILE_RULE = re.compile(r'\((allow|deny) file-(read|write)\* .*\(param "(\w+)"\)')


@pytest.fixture
def tree(tmp_path):
    """A writable folder in a hidden one, with a name that would add a rule if it were put into the profile."""
    tree = tmp_path / 'hidden/") (allow default'
    tree.mkdir(parents=True)
    return tree


def confine(tree, *, network=False):
    """Return the profile for a command in `tree`, and the paths of its parameters by name."""
    hidden = tree.parent
    mounts = Mounts.of(hidden=[hidden], readable=[hidden.parent], writable=[tree], cwd=tree, cache=hidden / "cache")
    argv = macos.confine(["make"], mounts, network=network, closed_ports=[5432], granted=[])
    _, *parameters, _, profile, _ = argv  # sandbox-exec -D NAME=PATH ... -p PROFILE make
    return profile, dict(parameter.split("=", 1) for parameter in parameters[1::2])


def test_narrower_rules_come_later(tmp_path, tree):
    profile, paths = confine(tree)
    labels = {str(tmp_path): "shown", str(tree.parent): "hidden", str(tree): "tree"}
    rules = []
    for verdict, operation, parameter in FILE_RULE.findall(profile):
        if paths[parameter] in labels:
            rules.append(f"{verdict} {operation} {labels[paths[parameter]]}")
    assert rules == [
        "allow read shown",
        "deny write shown",
        "deny read hidden",
        "deny write hidden",
        "allow read tree",
        "allow write tree",
    ]


def test_no_path_is_in_the_text(tree):
    profile, _ = confine(tree)
    assert "allow default" not in profile
    assert profile.count("(") == profile.count(")")


def test_without_the_network_served_ports_are_closed_last(tree):
    profile, _ = confine(tree)
    assert profile.endswith('(deny network-outbound (remote ip "localhost:5432"))')
    assert '"*:*"' not in profile


def test_the_network_opens_addresses_but_not_unix_sockets(tree):
    profile, _ = confine(tree, network=True)
    assert '(remote ip "*:*")' in profile
    assert "5432" not in profile
    assert "network*" not in profile
