"""Loaded at the start of every Python process of a test run. It waits for a runner to be imported."""

import os
import sys

FOLDER = os.environ.get("GAUNTLET_OBSERVE")
INSIDE_TEST = "GAUNTLET_INSIDE_TEST"


class _AfterImport:
    """Importing the runners here would slow every process, and change what a test finds in sys.modules."""

    def __init__(self):
        self.waiting = {"unittest.suite": "gauntlet_unittest", "_pytest.config": "gauntlet_pytest"}

    def find_spec(self, name, path=None, target=None):
        observer = self.waiting.pop(name, None)
        if observer is None:
            return None
        import importlib.util

        spec = importlib.util.find_spec(name)
        execute = spec.loader.exec_module

        def execute_and_attach(module):
            execute(module)
            if observer == "gauntlet_pytest":
                module.essential_plugins += (observer,)
                module.default_plugins += (observer,)
            else:
                __import__(observer).attach(module)

        spec.loader.exec_module = execute_and_attach
        return spec


def _note_crash(*error, report=sys.excepthook):
    """A test that starts a program sees its crash as a failed assertion on the exit code."""
    with open(os.path.join(FOLDER, "crashed-" + os.environ.get(INSIDE_TEST, "")), "w"):
        report(*error)


def wrong(value, depth=0):
    """A different value of the same type, so that only a test that looks at it can tell."""
    kind = type(value)
    if kind is bool:
        return not value
    if kind in (int, float, complex) or kind.__name__ in ("Decimal", "Fraction"):
        return value + 1
    if kind in (str, bytes):
        mark = "?" if kind is str else b"?"
        return mark + value[1:] + mark
    if depth > 3:
        return value
    if kind in (list, tuple):
        changed = kind(wrong(item, depth + 1) for item in value)
        return value[:-1] if kind is list and all(a is b for a, b in zip(changed, value)) else changed
    if kind in (set, frozenset):
        return kind(list(value)[1:])
    if kind is dict:
        return {key: wrong(item, depth + 1) for key, item in value.items()}
    if hasattr(kind, "__dataclass_fields__") and hasattr(value, "__dict__"):
        changed = __import__("copy").copy(value)
        changed.__dict__.update(wrong(dict(vars(value)), depth + 1))
        return changed
    return value


if FOLDER and os.path.isdir(FOLDER):
    if INSIDE_TEST in os.environ:
        sys.excepthook = _note_crash
    else:
        sys.meta_path.insert(0, _AfterImport())
