"""Reports each unittest test, whichever runner drives it: unittest's own, Django's or a script's."""

import re
import sys
import traceback
from time import perf_counter

from gauntlet_report import REQUEST, Running, describe, emit, from_root, inside_test, line_of, selected


def attach(suites):
    case, result = sys.modules["unittest.case"].TestCase, sys.modules["unittest.result"].TestResult
    run_case, run_suite, add_error, add_skip = case.run, suites.TestSuite.run, result.addError, result.addSkip

    def observing():
        return not inside_test() and "gauntlet_pytest" not in sys.modules

    def suite_run(self, result, *args, **options):
        if observing():
            if not getattr(result, "_testRunEntered", False):
                emit(runner="unittest")
            kept = [test for test in self._tests if not isinstance(test, case) or _selected(test)]
            result.testsRun += len(self._tests) - len(kept)  # Or Python 3.12 exits with an error for an empty run.
            self._tests = kept
        return run_suite(self, result, *args, **options)

    def case_run(self, result=None):
        if result is None or not observing():
            return run_case(self, result)
        test, started = _identify(self), perf_counter()
        with Running(**test) as running:
            watched = _Watched(result, running)
            try:
                run_case(self, watched)
            finally:  # Django's parallel runner raises an error for a failure that it cannot pickle.
                emit(seconds=perf_counter() - started, **dict(test, **watched.seen))
        if REQUEST["stop_early"] and watched.seen.get("asserted"):
            result.stop()
        return result

    def note_fixture(add, outcome):
        def add_and_note(self, test, detail):
            # A failed setUpClass or setUpModule is reported with a stand-in for the test.
            fixture = not isinstance(test, case) and observing() and re.fullmatch(r"(\w+) \((.*)\)", str(test))
            if fixture:
                module = sys.modules.get(fixture[2]) or sys.modules.get(fixture[2].rpartition(".")[0])
                file = from_root(getattr(module, "__file__", None) or fixture[2])
                message = detail if outcome == "skipped" else _message(detail)
                name = file if outcome == "error" else file + "::" + fixture[2].rpartition(".")[2]
                emit(id=name, file=file, outcome=outcome, message=message)
            return add(self, test, detail)

        return add_and_note

    case.run, suites.TestSuite.run = case_run, suite_run
    result.addError, result.addSkip = note_fixture(add_error, "error"), note_fixture(add_skip, "skipped")


def _selected(test):
    found = _identify(test)
    return selected(found["id"], found["file"])


def _identify(test):
    kind, method = type(test), getattr(test, "_testMethodName", "")
    if kind.__module__ == "unittest.loader":  # The stand-in for a module that could not be imported.
        stems = [f"{folder or '.'}/{method.replace('.', '/')}" for folder in sys.path]
        paths = [stem + ending for stem in stems for ending in (".py", "/__init__.py")]
        file = next((from_root(path) for path in paths if sys.modules["os"].path.exists(path)), method)
        return {"id": file, "file": file}
    if hasattr(test, "_dt_test"):
        file = from_root(test._dt_test.filename or "")
        return {"id": file + "::" + test._dt_test.name, "file": file, "inline": file.endswith(".py")}
    file = from_root(getattr(sys.modules.get(kind.__module__), "__file__", None) or kind.__module__)
    return {
        "id": f"{file}::{kind.__name__}::{method}",
        "file": file,
        "line": line_of(getattr(kind, method, None), file),
    }


def _message(info):
    frames = [each for each in traceback.format_tb(info[2]) if "/unittest/" not in each.replace("\\", "/")]
    return describe(info[1], "".join(frames))


class _Watched:
    """Stands between one test and the runner's result."""

    def __init__(self, result, running):
        vars(self).update(_result=result, _running=running, seen={"outcome": "started"})

    def __setattr__(self, name, value):
        setattr(self._result, name, value)

    def __getattr__(self, name):
        target = getattr(self._result, name)
        if not name.startswith("add"):
            return target

        def add(test, *details):
            self._note(name, details[-1] if details else None)
            return target(test, *details)

        return add

    def _note(self, event, detail):
        if self.seen["outcome"] in ("failed", "error"):
            return
        if event in ("addFailure", "addError", "addSubTest") and detail:
            loading = self._running.test["id"] == self._running.test["file"]
            self.seen.update(outcome="error" if loading else "failed", message=_message(detail))
            crashed_doctest = "Exception raised:" in self.seen["message"]
            self.seen["asserted"] = not loading and not crashed_doctest and self._running.asserted(detail[1])
        elif event in ("addSuccess", "addSubTest"):
            self.seen.update(outcome="passed")
        elif event == "addUnexpectedSuccess":
            self.seen.update(outcome="failed", message="It is marked as an expected failure, and passed.")
        elif event == "addExpectedFailure":
            self.seen.update(outcome="skipped")
        elif event == "addSkip" and self.seen["outcome"] != "passed":
            self.seen.update(outcome="skipped", message=str(detail))
