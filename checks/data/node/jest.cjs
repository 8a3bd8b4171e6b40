// A reporter for Jest.
const { emit, identify, selected, finished } = require("./report.cjs");

module.exports = class Observer {
  constructor() {
    emit({ runner: "jest" });
  }

  onTestResult(_, { testFilePath: file, testResults, testExecError, failureMessage }) {
    if (testExecError) finished(identify(file), "error", 0, failureMessage || testExecError.message);
    for (const each of testResults) {
      const test = identify(file, [...each.ancestorTitles, each.title]);
      const outcome = { passed: each.failing ? "skipped" : "passed", failed: "failed" }[each.status] || "skipped";
      const message = each.failureMessages.join("\n").slice(0, 4000);
      if (outcome !== "skipped" || selected(test)) finished(test, outcome, each.duration, message, each.location?.line);
    }
  }
};
