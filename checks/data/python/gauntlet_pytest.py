"""A pytest plugin that reports each test. With xdist, each worker reports its own."""

import pytest

from gauntlet_report import FILES, REQUEST, Running, describe, emit, from_root, inside_test, line_of, selected


def pytest_configure(config):
    if not inside_test():
        emit(runner="pytest")
        config.option.continue_on_collection_errors = True
        config.option.maxfail = 0
        config.pluginmanager.register(Observer(config), "gauntlet-observer")
        coverage = config.pluginmanager.get_plugin("_cov")
        if coverage and (REQUEST["probing"] or FILES is not None):
            coverage.options.cov_fail_under = 0


def _identify(node):
    file = from_root(getattr(node, "path", None) or node.fspath)
    return file + "".join(node.nodeid.partition("::")[1:]), file


class Observer:
    def __init__(self, config):
        self.config = config
        self.result = self.running = None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector):
        file = _identify(collector)[1]
        is_module = isinstance(collector, pytest.Module) and not file.endswith("__init__.py")
        if is_module and FILES is not None and file not in FILES:
            collector.collect = list
        report = (yield).get_result()
        if report.failed:
            error = getattr(getattr(getattr(report, "call", None), "excinfo", None), "value", None)
            text = report.longreprtext
            message = describe(error.__cause__ or error, text) if error else text[-4000:]
            emit(id=file, file=file, outcome="error", message=message)
        elif report.skipped:
            emit(id=file, file=file, outcome="skipped", message=report.longreprtext[-500:])

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        items[:] = [item for item in items if selected(*_identify(item))]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item):
        test_id, file = _identify(item)
        test = {"id": test_id, "file": file, "line": line_of(getattr(item, "function", None), file)}
        test["inline"] = not isinstance(item, pytest.Function) and file.endswith(".py")  # A doctest, or a linter's.
        self.result = result = dict(test, outcome="skipped", seconds=0, message="It was not run.")
        with Running(**test) as self.running:
            yield
        self.result = None
        emit(**result)
        if REQUEST["stop_early"] and result.get("asserted"):
            item.session.shouldfail = "One failure is enough."

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call):
        # Read before other hooks can clear it.
        raised = call.excinfo
        report = (yield).get_result()
        result, error = self.result, (raised or call.excinfo) and (raised or call.excinfo).value
        if result is None:
            return
        result["seconds"] += report.duration
        if call.when == "setup" and result["outcome"] in ("failed", "error"):
            result.update(outcome="skipped", flaky=True)  # A plugin is running it again.
        if result["outcome"] in ("failed", "error"):
            return
        if report.skipped:
            result.update(outcome="skipped", message=getattr(report, "wasxfail", "") or str(error or ""))
        elif report.failed or error is not None:
            detail = report.longreprtext if report.failed else "A hook reported this failure as a pass."
            result.update(
                outcome="failed" if call.when == "call" else "error",
                message=detail if error is None else describe(error, detail),
                asserted=call.when == "call" and error is not None and self.running.asserted(error),
            )
        elif call.when == "call":
            result.update(outcome="passed", message=result["message"] if result.get("flaky") else "")

    def pytest_sessionfinish(self, session):
        if FILES is not None and session.exitstatus == 5:
            session.exitstatus = 0  # The chosen tests may belong to the command's next runner.
