"""Random edits under random git configurations must give what plain git gives."""

import random
import shutil

import pytest

from gauntlet.core.repo.line_endings import with_endings_of

from support import write
from support.user_git import ROT13, author, files_in, hook, plain_git, pool_for, set_filter, visit

FOLDERS = ["", "src/", "src/deep/", "private/", "media/", "coded/", "local/", "odd name/"]
NAMES = ["a.txt", "b.py", "c.bat", "d.log", "e.dat", "né.txt", 'q"uote.txt', "f.note"]
ATTRIBUTES = [
    "* text=auto",
    "* text=auto eol=lf",
    "*.txt text",
    "*.bat text eol=crlf",
    "*.dat binary",
    "*.txt -text",
    "*.py ident",
    "*.note filter=trim",
]
IGNORED = ["*.log", "!src/d.log", "local/", "/e.dat", "deep", "!*.log"]
HOOKS = ["pre-commit", "commit-msg", "post-commit", "post-checkout", "post-index-change", "reference-transaction"]


def set_up_rot13(repo):
    # The script is named from the checkout's root, and is not in any tree.
    hook(repo / ".git/rot13", ROT13)
    set_filter(repo, "rot13", ".git/rot13", ".git/rot13")
    return "coded/** filter=rot13"


def set_up_lfs(repo):
    plain_git(repo, "lfs", "install", "--skip-repo")
    return "media/** filter=lfs diff=lfs merge=lfs -text"


def set_up_git_crypt(repo):
    plain_git(repo, "crypt", "init")
    return "private/** filter=git-crypt diff=git-crypt"


def random_content(chance):
    if chance.random() < 0.1:
        return chance.randbytes(chance.choice([10, 3000])) + b"\0\r\n"
    endings = chance.choice([["\n"], ["\r\n"], ["\n", "\r\n"]])
    lines = chance.choices(["one", "two  ", "three", "$Id$", "", "fünf"], k=chance.randint(0, 6))
    return ("".join(line + chance.choice(endings) for line in lines) + chance.choice(["", "end"])).encode()


def random_files(chance, count):
    return {chance.choice(FOLDERS) + chance.choice(NAMES): random_content(chance) for _ in range(count)}


def spread(chance, lines, files):
    """Put each line in one of the files."""
    for line in lines:
        file = chance.choice(files)
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("a") as rules:
            rules.write(f"{line}\n")


def configure_identity(chance, repo, home, monkeypatch):
    plain_git(repo, "config", "--global", "user.name", "Global")
    plain_git(repo, "config", "--global", "user.email", "global@example.com")
    (home / "work.inc").write_text("[user]\nemail = included@example.com\n")
    settings = [
        ("user.name", "Local Ñame"),
        ("author.name", "Author"),
        ("committer.email", "committer@example.com"),
        ("--global", f"includeIf.gitdir:{repo.parent}/.path", home / "work.inc"),
    ]
    for setting in chance.sample(settings, 2):
        plain_git(repo, "config", *setting)
    for variable in chance.sample(["GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_AUTHOR_NAME", "EMAIL"], 2):
        monkeypatch.setenv(variable, f"{variable.lower()}@example.com")


def configure_conversions(chance, repo, home, filters):
    for key, values in {"core.autocrlf": ["true", "input", "false"], "core.eol": ["crlf", "lf"]}.items():
        if chance.random() < 0.5:
            plain_git(repo, "config", chance.choice(["--global", "--local"]), key, chance.choice(values))
    set_filter(repo, "trim", "sed 's/  *$//'", "cat")
    sources = [repo / ".gitattributes", repo / ".git/info/attributes", home / ".config/git/attributes"]
    spread(chance, chance.sample(ATTRIBUTES, 3), sources)
    spread(chance, [set_up(repo) for set_up in filters], sources[:1])


def configure_ignores(chance, repo, home):
    global_file = home / ".config/git/ignore"
    if chance.random() < 0.5:
        global_file = home / "my ignores"
        plain_git(repo, "config", "--global", "core.excludesFile", "~/my ignores")
    sources = [repo / ".gitignore", repo / "src/.gitignore", repo / ".git/info/exclude", global_file]
    spread(chance, chance.sample(IGNORED, 3), sources)


def random_edits(chance, repo):
    """Any edit but that of a file which agents cannot read."""
    tracked = plain_git(repo, "ls-files", "-z").decode().split("\0")[:-1]
    ours = [path for path in tracked if not path.endswith((".gitignore", ".gitattributes"))]
    edits = random_files(chance, 10) | {path: random_content(chance) for path in chance.sample(ours, len(ours) // 2)}
    unreadable = [path for path in ours if path.startswith(("private/", "coded/"))]
    edits = {path: content for path, content in edits.items() if path not in unreadable}
    return edits | dict.fromkeys(chance.sample(ours, len(ours) // 4))


def blobs(repo, tree):
    paths = plain_git(repo, "ls-tree", "-r", "-z", "--name-only", tree).decode().split("\0")[:-1]
    return {path: plain_git(repo, "cat-file", "blob", f"{tree}:{path}") for path in paths}


def by_plain_git(repo, edits):
    """The files and the people of the commit that the user would make, after the repair of line endings."""
    copy = shutil.copytree(repo, repo.with_name("by-hand"), symlinks=True)
    write(copy, edits)
    plain_git(copy, "add", "--all")
    plain_git(copy, "commit", "--allow-empty", "--message", "By hand")
    before = blobs(copy, "HEAD~")
    repaired = {path: with_endings_of(before.get(path, b""), blob) for path, blob in blobs(copy, "HEAD").items()}
    return repaired, people(copy, "HEAD")


def people(repo, commit):
    return plain_git(repo, "log", "-1", "--format=%an <%ae>, %cn <%ce>", commit).decode()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(15))
def test_an_authors_edits_give_what_plain_git_gives(seed, tmp_path, home, monkeypatch):
    chance = random.Random(seed)
    repo = tmp_path / "repo"
    plain_git(tmp_path, "init", "--quiet", repo)
    configure_identity(chance, repo, home, monkeypatch)
    filters = [[set_up_rot13], [set_up_lfs], [set_up_git_crypt], [], [set_up_lfs, set_up_git_crypt]][seed % 5]
    configure_conversions(chance, repo, home, filters)
    write(repo, random_files(chance, 14))
    configure_ignores(chance, repo, home)
    plain_git(repo, "add", "--all")
    plain_git(repo, "commit", "--message", "Start")
    edits = random_edits(chance, repo)
    expected_files, expected_people = by_plain_git(repo, edits)
    for name in HOOKS:
        hook(repo / ".git/hooks" / name, f"touch '{tmp_path}/hook-ran'")

    pool = pool_for(repo)
    head = pool.store.checkout.resolve("HEAD")
    staged = author(pool, edits)
    commit = pool.store.commit(staged.tree, [head], "By an author")
    pool.store.export(commit, since=head)
    tested = visit(pool, commit, lambda worktree: files_in(worktree.path), for_tests=True)

    assert not (tmp_path / "hook-ran").exists()
    assert blobs(repo, commit) == expected_files
    assert people(repo, commit) == expected_people
    written = [path for path, content in edits.items() if content is not None]
    unnamed = [path for path in written if not path.startswith(tuple(staged.left_out))]
    assert set(unnamed) <= expected_files.keys()
    plain_git(repo, "branch", "delivered", commit)
    plain_git(tmp_path, "clone", "--quiet", "--branch", "delivered", repo, "fresh")
    assert tested == files_in(tmp_path / "fresh")
