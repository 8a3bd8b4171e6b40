// Listens to what AVA's worker threads tell it. There is one thread for each file.
const { syncBuiltinESMExports } = require("node:module");
const threads = require("node:worker_threads");
const { unfinished, emit, identify, reportResult } = require("./report.cjs");

// These fail when the code under test throws, or ends a test early.
const CRASH_ASSERTIONS = /notThrows|plan/;

threads.Worker = class extends threads.Worker {
  constructor(script, options) {
    super(script, options);
    const file = options?.workerData?.options?.file;
    if (!file) return; // It is not one of AVA's.
    emit({ runner: "ava" });
    this.on("message", ({ ava: event = {} }) => reportEvent(file, event));
  }
};
// AVA is an ES module, and would otherwise import the Worker that was there before.
syncBuiltinESMExports();

function reportEvent(file, { type, title, err: error, duration, skip, todo, knownFailing }) {
  const test = identify(file, title ? [title] : []);
  const details = { milliseconds: duration, message: error ? describeFailure(error) : "" };
  if (type === "selected-test") {
    if (skip || todo) reportResult(test, "skipped");
    else unfinished.set(test.id, test);
  } else if (type === "test-passed" || type === "test-failed") {
    unfinished.delete(test.id);
    reportResult(test, outcomeOf(error, knownFailing), details);
  } else if (error) {
    reportResult(identify(file), "error", details); // In loading, in a hook, or not caught at all.
  }
}

function outcomeOf(error, knownFailing) {
  if (error) return "failed";
  return knownFailing ? "skipped" : "passed";
}

/** Returns a message that starts with AssertionError only for a failed check. AVA wraps a crash in one too. */
function describeFailure({ assertion, message, stack, improperUsage, formattedCause, formattedDetails, values }) {
  const details = (formattedDetails || values || []).map(({ label, formatted }) => `${label}\n${formatted}`);
  if (assertion && !improperUsage && !CRASH_ASSERTIONS.test(assertion)) {
    return [`AssertionError: ${assertion} ${message}`, ...details].join("\n");
  }
  if (formattedCause) return stack;
  return [`Failed: ${message}`, ...details, stack].join("\n");
}
