"""How reports put a role, a place, a cost and the like into words."""

from gauntlet.core.records.calls import Call
from gauntlet.core.records.receipt import total_cost
from gauntlet.core.text import dollars

ROLE_NAMES = {"qa": "QA", "secrets": "Secret scan"}
FATES = {
    "confirmed": "Open: its test was seen to fail",
    "blocking": "Open: serious, with no test",
    "fixed": "Fixed",
    "refuted": "Refuted: its test passed",
    "noted": "Noted: does not block",
    "unfounded": "Unfounded: names no real line or requirement",
    "waived": "Waived",
    "undone": "Undone with the change that caused it",
}


def cost_of(calls: list[Call]) -> str:
    cost, accounts = total_cost(calls), {call.route.account for call in calls}
    if cost is not None and "script" in accounts:
        return f"{dollars(cost)} (scripted)"
    return dollars(cost) + (" (estimate)" if cost is not None and "subscription" in accounts else "")


def model_of(call: Call) -> str:
    return "scripted" if call.route.account == "script" else f"{call.route.model} ({call.route.runtime})"


def role_name(role: str) -> str:
    return ROLE_NAMES.get(role, role.replace("_", " ").title())


def place(file: str, line: int | None) -> str:
    return f"{file}:{line}" if file and line else file


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
