// A reporter for Jest.
const { emit, identify, selected, finished, unfinished } = require("./report.cjs");

module.exports = class Observer {
  constructor() {
    emit({ runner: "jest" });
  }

  onTestStart({ path: file }) {
    unfinished.set(file, identify(file));
  }

  onTestResult(_, { testFilePath: file, testResults, testExecError, failureMessage }) {
    unfinished.delete(file);
    if (testExecError) finished(identify(file), "error", { message: failureMessage || testExecError.message });
    for (const each of testResults) {
      const test = identify(file, [...each.ancestorTitles, each.title]);
      const outcome = { passed: each.failing ? "skipped" : "passed", failed: "failed" }[each.status] || "skipped";
      const message = each.failureMessages.join("\n").slice(0, 4000);
      const details = { milliseconds: each.duration, message, line: each.location?.line, retried: each.invocations > 1 };
      if (outcome !== "skipped" || selected(test)) finished(test, outcome, details);
    }
  }
};
