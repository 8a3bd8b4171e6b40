"""The Markdown files under a workspace's tasks/ folder. There is one for each template in templates/artifacts/."""

from gauntlet.core.records.receipt import Receipt
from gauntlet.delivery.templating import TEMPLATES, render_template

ARTIFACTS = sorted(template.stem for template in TEMPLATES.glob("artifacts/*.j2"))


def render_artifact(name: str, receipt: Receipt) -> str:
    """Return the text of an artifact such as `plan.md`. The run may still be in progress."""
    return render_template(f"artifacts/{name}.j2", receipt)
