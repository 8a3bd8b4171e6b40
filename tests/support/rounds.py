"""Quality runs of a project's own rounds, which have no analyzers to install."""

from gauntlet import api

from support.loop import APPROVE, edits, existing, options, unit_test

DEAD_CODE = {
    "old.py": "def half(n):\n    return n // 2\n",
    "tests/test_old.py": unit_test("old.half(8), 4", "half", "old"),
}


def round_file(front_matter=""):
    return f"---\ncommit_message_prefix: 'chore: '\n{front_matter}\n---\nTidy the café.\n"


def with_rounds(folder, files=None, **rounds):
    """Make a repository with these files. Each keyword is a round's name, and its value is the front matter."""
    round_files = {f".claude/rounds/{name}.md": round_file(front_matter) for name, front_matter in rounds.items()}
    return existing(folder, round_files | (files or {}))


def run_rounds(repo, rounds, *, reviews=None, jobs=4, allow_red=False, start_from=None, verify=None):
    """Run the rounds in order. `rounds` maps each name to its script entries.

    `reviews` maps a round's name to its reviewer's entry. Any other review approves.
    """
    answers = {"reviewer": [APPROVE]}
    for name, entries in rounds.items():
        answers[f"round:{name}"] = entries
    for name, review in (reviews or {}).items():
        answers[f"reviewer:{name}"] = [review]
    chosen = options(repo.parent, answers, jobs=jobs, quality={"rounds": list(rounds)}, verify=verify or {})
    return api.quality(repo, allow_red=allow_red, start_from=start_from, options=chosen)


def adds(name, **more):
    """Return the entries of a harmless round, which adds the file NAME.md."""
    return [edits({f"{name}.md": f"{name}\n"}, f"Explain {name}.") | more]


def outcomes(receipt):
    return {result.name: result.outcome for result in receipt.rounds}
