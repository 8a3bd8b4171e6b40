import pytest

from gauntlet.checks.scanners.secrets import SecretScanner
from gauntlet.core.config import load_settings
from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.repo.store import Store
from gauntlet.core.status import GauntletError
from gauntlet.delivery.github import Repository
from gauntlet.delivery.push import check_destination, deliver

from support import commit, git, repository, snapshot, write
from support.delivery import full_receipt, made_up_secrets
from support.github import HOST, serving_github

pytestmark = pytest.mark.slow
SECRET = made_up_secrets()["github"][1]


@pytest.fixture
def hub(home, monkeypatch):
    with serving_github(home, monkeypatch) as served:
        yield served


@pytest.fixture
def repo(tmp_path):
    return repository(tmp_path / "my app", {"app.py": "x = 1\n"})


@pytest.fixture
def cloned(repo, hub):
    """A repository whose main branch is on GitHub."""
    hub.add("app")
    git(repo, "remote", "add", "origin", f"http://{HOST}/me/app.git")
    git(repo, "push", "--quiet", "origin", "main")
    return repo


def on_branch(repo, *changes):
    git(repo, "switch", "--quiet", "--create", "work")
    for files in changes or [{"app.py": "x = 2\n"}]:
        commit(repo, files)
    git(repo, "switch", "--quiet", "-")


def push(repo, *, new=False, public=False, really_scan=False, **changes):
    branch, checkout = "main" if new else "work", Checkout.find(repo)
    head, tree = git(repo, "rev-parse", branch, f"{branch}^{{tree}}").split()
    values = {"status": "clean", "name": repo.name, "branch": branch, "commit": head, "tree": tree}
    receipt = full_receipt(**values | {"requirements": "# --Add totals\nMore.", "rounds": []} | changes)

    def scan(excluding):
        store = Store(repo.parent / "store", checkout)
        return SecretScanner(load_settings()).scan_history(store, head, excluding) if really_scan else []

    check_destination(checkout, receipt.name, new=new)
    return deliver(checkout, receipt, checkout.branch(), new=new, public=public, scan=scan)


def refs(bare):
    return git(bare, "for-each-ref", "--format=%(refname:short)").split()


def hook(path, script):
    write(path.parent, {path.name: f"#!/bin/sh\n{script}\n"})
    path.chmod(0o755)


@pytest.mark.parametrize("public", [False, True])
def test_a_new_project_gets_a_repository_that_is_private_unless_asked(repo, hub, public):
    delivery = push(repo, new=True, public=public)
    assert hub.repositories["my-app"]["isPrivate"] is not public
    assert git(hub.bare("my-app"), "rev-parse", "main") == delivery.commit == git(repo, "rev-parse", "@{upstream}")
    assert push(repo, new=True, public=public) == delivery and hub.pull_requests == []


def test_a_retry_finds_the_repository_whose_creation_seemed_to_fail(repo, hub):
    hub.lose_answer_to = "RepositoryCreate"
    with pytest.raises(GauntletError, match="repo create"):
        push(repo, new=True)
    push(repo, new=True)
    assert list(hub.repositories) == ["my-app"] and refs(hub.bare("my-app")) == ["main"]


def test_a_retry_without_the_flag_does_not_publish(repo, hub):
    hub.lose_answer_to = "RepositoryCreate"
    with pytest.raises(GauntletError):
        push(repo, new=True, public=True)
    with pytest.raises(GauntletError, match="public"):
        push(repo, new=True)
    assert refs(hub.bare("my-app")) == []


@pytest.mark.parametrize("description", ["", f"Built with Gauntlet, from commit {'a' * 40}"])
def test_another_repository_of_that_name_is_never_used(repo, hub, description):
    hub.add("my-app", description=description)
    with pytest.raises(GauntletError, match="exists already"):
        push(repo, new=True)
    assert refs(hub.bare("my-app")) == [] and git(repo, "remote") == ""


def test_login_and_remote_are_checked_before_there_is_anything_to_push(repo, hub, tmp_path):
    check_destination(Checkout(tmp_path / "not made yet"), "app", new=True)
    hub.logged_in = False
    with pytest.raises(GauntletError, match="gh auth login"):
        check_destination(Checkout(tmp_path / "not made yet"), "app", new=True)
    with pytest.raises(GauntletError, match="no remote named origin"):
        check_destination(Checkout.find(repo), "app", new=False)
    git(repo, "remote", "add", "origin", tmp_path / "gone.git")
    with pytest.raises(GauntletError, match=r"gone\.git"):
        check_destination(Checkout.find(repo), "app", new=False)


def test_existing_work_gets_a_branch_and_one_pull_request(cloned, hub):
    git(cloned, "switch", "--quiet", "--create", "develop")
    git(cloned, "push", "--quiet", "origin", "develop")
    git(cloned, "tag", "--annotate", "--message=Not scanned", "v1")
    git(cloned, "config", "push.followTags", "true")
    on_branch(cloned)
    write(cloned, {"app.py": "unsaved"})
    before, hub.lose_answer_to = snapshot(cloned), "PullRequestCreate"
    with pytest.raises(GauntletError, match="pr create"):
        push(cloned)
    delivery = push(cloned)
    (opened,) = hub.pull_requests
    assert (opened["headRefName"], opened["baseRefName"], opened["title"]) == ("work", "develop", "--Add totals")
    assert opened["body"].startswith("# Gauntlet build: clean") and delivery.pull_request == opened["url"]
    assert refs(hub.bare("app")) == ["develop", "main", "work"] and snapshot(cloned) == before


def test_a_pull_request_from_a_local_branch_targets_the_one_that_it_tracks(cloned, hub):
    git(cloned, "push", "--quiet", "origin", "main:release")
    git(cloned, "switch", "--quiet", "--create", "hotfix", "--track", "origin/release")
    on_branch(cloned)
    push(cloned)
    assert hub.pull_requests[0]["baseRefName"] == "release"


def test_a_branch_that_has_moved_is_not_forced(cloned, hub):
    on_branch(cloned)
    theirs = commit(cloned, {"other.py": ""})
    git(cloned, "push", "--quiet", "origin", "main:work")
    git(cloned, "config", "remote.origin.push", "+refs/heads/*:refs/heads/*")
    with pytest.raises(GauntletError, match="rejected"):
        push(cloned)
    assert git(hub.bare("app"), "rev-parse", "work") == theirs and hub.pull_requests == []


@pytest.mark.parametrize("changes", [{"status": "failed"}, {"status": "not_reviewed"}, {"tree": "a" * 40}])
def test_only_the_tree_that_was_judged_clean_is_pushed(repo, hub, changes):
    with pytest.raises(GauntletError):
        push(repo, new=True, **changes)
    assert hub.repositories == {}


def test_a_secret_in_the_users_own_unpushed_history_stops_the_push(cloned, hub):
    commit(cloned, {"key.py": SECRET})
    commit(cloned, {"key.py": None})
    on_branch(cloned)
    with pytest.raises(GauntletError, match=r"1 secret.*key\.py:1"):
        push(cloned, really_scan=True)
    assert refs(hub.bare("app")) == ["main"]


def test_history_that_the_remote_holds_blocks_nothing_though_the_remote_has_moved_on(cloned, hub, tmp_path):
    commit(cloned, {"key.py": SECRET})
    commit(cloned, {"key.py": None})
    git(cloned, "push", "--quiet", "origin", "main")
    git(tmp_path, "clone", "--quiet", hub.bare("app"), "other")
    commit(tmp_path / "other", {"later.py": ""})
    git(tmp_path / "other", "push", "--quiet")
    on_branch(cloned)
    push(cloned, really_scan=True)
    assert refs(hub.bare("app")) == ["main", "work"]


def test_a_remote_that_is_not_github_gets_the_branch_past_the_users_hook(repo, tmp_path):
    git(tmp_path, "init", "--quiet", "--bare", "remote.git")
    git(repo, "remote", "add", "origin", tmp_path / "remote.git")
    on_branch(repo)
    hook(repo / ".git/hooks/pre-push", "echo Not on a Friday; exit 1")
    with pytest.raises(GauntletError, match="Not on a Friday"):
        push(repo)
    hook(repo / ".git/hooks/pre-push", "exit 0")
    assert push(repo).pull_request == "" and refs(tmp_path / "remote.git") == ["work"]


def test_a_hook_that_agents_wrote_into_a_new_project_does_not_run(repo, hub):
    git(repo, "config", "--global", "core.hooksPath", ".hooks")
    hook(repo / ".hooks/pre-push", "touch ran")
    push(repo, new=True)
    assert not (repo / "ran").exists() and refs(hub.bare("my-app")) == ["main"]


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://github.com/o/n.git", "github.com/o/n"),
        ("https://user:word@github.com/o/n.js/", "github.com/o/n.js"),
        ("git@github.com:o/n.git", "github.com/o/n"),
        ("ssh://git@github.com:22/o/n", "github.com/o/n"),
        ("https://gitlab.test/o/n.git", "None"),
        ("https://github.com.evil.test/o/n", "None"),
        ("/srv/github.com/o/n", "None"),
    ],
)
def test_github_remotes_are_told_from_others(hub, url, expected):
    assert str(Repository.at(url)) == expected
