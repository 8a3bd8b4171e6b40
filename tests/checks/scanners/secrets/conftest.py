import pytest

from gauntlet.checks.scanners.secrets import SecretScanner, search
from gauntlet.checks.scanners.secrets.detector import Detector
from gauntlet.core.config import load_settings


@pytest.fixture(scope="session")
def detector():
    return Detector()


@pytest.fixture
def new_scanner(detector, monkeypatch):
    """Makes real scanners that share one set of loaded rules."""
    monkeypatch.setattr(search, "Detector", lambda: detector)

    def make(allow=(), carried=()):
        return SecretScanner(load_settings({"secrets": {"allow": list(allow)}}), carried)

    return make


@pytest.fixture
def scanner(new_scanner):
    return new_scanner()
