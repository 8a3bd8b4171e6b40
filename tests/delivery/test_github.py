import pytest

from gauntlet.delivery.github import Repository

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://github.com/o/n.git", Repository("github.com", "o", "n")),
        ("https://user:word@github.com/o/n.js/", Repository("github.com", "o", "n.js")),
        ("git@github.com:o/n.git", Repository("github.com", "o", "n")),
        ("ssh://git@github.com:22/o/n", Repository("github.com", "o", "n")),
        ("https://gitlab.test/o/n.git", None),
        ("https://github.com.evil.test/o/n", None),
        ("/srv/github.com/o/n", None),
    ],
)
def test_github_remotes_are_told_from_others(hub, url, expected):
    assert Repository.from_url(url) == expected
