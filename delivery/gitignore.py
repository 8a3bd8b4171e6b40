"""The .gitignore that a new project starts with."""

from gauntlet.core.paths import SHIPPED


def new_project_gitignore() -> str:
    return (SHIPPED / "delivery/templates/gitignore").read_text(encoding="utf-8")
