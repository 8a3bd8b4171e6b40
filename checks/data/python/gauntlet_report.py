"""What the pytest and unittest observers share."""

import json
import os
import re
import traceback
from opcode import opname

from gauntlet_observer import FOLDER, INSIDE_TEST

# Bound now, since a test may replace them in their modules.
from json import dumps  # isort: skip
from os import environ, write  # isort: skip
from os.path import exists, realpath, relpath  # isort: skip

with open(os.path.join(FOLDER, "request.json"), encoding="utf-8") as _file:
    REQUEST = json.load(_file)
FILES, IDS = (None if REQUEST[key] is None else set(REQUEST[key]) for key in ("files", "ids"))
_RESULTS = os.open(os.path.join(FOLDER, "results.jsonl"), os.O_WRONLY | os.O_APPEND | os.O_CREAT)
_TEST_SIDE = re.compile(r"(^|/)(tests?/|test[^/]*$|conftest\.py$)|_test\.py$")
_paths = {}


def emit(**fields):
    write(_RESULTS, (dumps(fields) + "\n").encode())


def from_root(path):
    if path not in _paths:
        _paths[path] = relpath(realpath(str(path)), REQUEST["root"]).replace(os.sep, "/")
    return _paths[path]


def selected(test_id, file):
    return (FILES is None or file in FILES) and (IDS is None or test_id in IDS)


def inside_test():
    return INSIDE_TEST in environ


class Running:
    """Marks a test as running, so that a runner which it starts is not taken for the project's."""

    count = 0

    def __init__(self, **test):
        self.test = test

    def __enter__(self):
        Running.count += 1
        self.mark = environ[INSIDE_TEST] = f"{os.getpid()}-{Running.count}"
        emit(outcome="started", **self.test)
        return self

    def __exit__(self, *error):
        environ.pop(INSIDE_TEST, None)

    def asserted(self, error):
        """Whether the test itself found a wrong result."""
        if exists(os.path.join(FOLDER, "crashed-" + self.mark)) or "Traceback (most recent call last)" in str(error):
            return False
        kind = type(error).__name__
        if kind == "DocTestFailure" or kind == "MultipleDoctestFailures":
            return all(type(each).__name__ == "DocTestFailure" for each in getattr(error, "failures", [error]))
        if hasattr(error, "exceptions"):
            return any(map(self.asserted, error.exceptions))
        if self._raised_by_project(error):
            return False
        if error.__context__ is not None and self._raised_by_project(error.__context__):
            return "does not match" in str(error) or "did not match" in str(error)  # Else a crash, reworded.
        return isinstance(error, AssertionError) or kind == "Failed" or self._raised_by_test(error)

    def _raised_by_project(self, error):
        files = [from_root(frame.f_code.co_filename) for frame, _ in traceback.walk_tb(error.__traceback__)]
        own = [file for file in files if not file.startswith("../") and "<" not in file]
        return bool(own) and not self._is_test_side(own[-1])

    def _raised_by_test(self, error):
        last = error.__traceback__
        while last and last.tb_next:
            last = last.tb_next
        code = last and last.tb_frame.f_code
        on_purpose = code and opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
        return bool(on_purpose) and self._is_test_side(from_root(code.co_filename))

    def _is_test_side(self, file):
        return not file.startswith("../") and (file == self.test["file"] or bool(_TEST_SIDE.search(file)))


def describe(error, detail):
    """The exception's type and text come first, where cutting a long message cannot lose them."""
    summary = "".join(traceback.format_exception_only(type(error), error)).strip()
    return summary[:1500] + "\n\n" + detail[-2500:]


def line_of(function, file):
    """Where `file` defines the test. 0 if it is inherited from another file, or generated."""
    while hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    code = getattr(function, "__code__", None)
    return code.co_firstlineno if code and from_root(code.co_filename) == file else 0
