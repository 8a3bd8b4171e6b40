"""The Markdown files under a workspace's tasks/ folder."""

from collections.abc import Collection
from pathlib import Path

from ..core.files import write_atomically
from ..core.receipt import Receipt
from .templating import TEMPLATES, render_template

ARTIFACTS = sorted(template.stem for template in TEMPLATES.glob("artifacts/*.j2"))


def write_artifacts(receipt: Receipt, folder: Path, keep: Collection[str] = ()) -> None:
    """Write every artifact but those in `keep`. The run may still be in progress."""
    for name in ARTIFACTS:
        if name not in keep:
            write_atomically(folder / name, render_template(f"artifacts/{name}.j2", receipt))
