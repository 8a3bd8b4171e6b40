// A reporter for Jest.
const { MAX_MESSAGE } = require("./failures.cjs");
const { unfinished, emit, identify, isSelected, reportResult } = require("./report.cjs");

// To Jest, a "test" in the name of a hook is a whole file.
module.exports = class Observer {
  constructor() {
    emit({ runner: "jest" });
  }

  onTestStart({ path: file }) {
    unfinished.set(file, identify(file));
  }

  onTestResult(_, { testFilePath: file, testResults, testExecError, failureMessage }) {
    unfinished.delete(file);
    if (testExecError) {
      reportResult(identify(file), "error", { message: failureMessage || testExecError.message });
    }
    for (const result of testResults) reportTest(file, result);
  }
};

function reportTest(file, result) {
  const test = identify(file, [...result.ancestorTitles, result.title]);
  const outcome = outcomeOf(result);
  // Jest lists the tests that were not selected as skipped.
  if (outcome === "skipped" && !isSelected(test)) return;
  reportResult(test, outcome, {
    milliseconds: result.duration,
    message: result.failureMessages.join("\n").slice(0, MAX_MESSAGE),
    line: result.location?.line,
    retried: result.invocations > 1,
  });
}

function outcomeOf({ status, failing }) {
  if (status === "failed") return "failed";
  // A test marked `failing` passes by failing, which proves nothing.
  if (status === "passed" && !failing) return "passed";
  return "skipped";
}
