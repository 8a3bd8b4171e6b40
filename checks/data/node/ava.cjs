// Listens to what AVA's worker threads tell it. There is one thread for each file.
const threads = require("node:worker_threads");
const { emit, identify, finished, unfinished } = require("./report.cjs");

/** AVA wraps a crash in an AssertionError too, but then names no assertion. */
function describe({ assertion, message, stack, improperUsage, formattedCause, formattedDetails, values }) {
  const details = (formattedDetails || values || []).map(({ label, formatted }) => `${label}\n${formatted}`);
  if (assertion && !improperUsage && !/notThrows|plan/.test(assertion)) return [`AssertionError: ${assertion} ${message}`, ...details].join("\n");
  return formattedCause ? stack : [`Failed: ${message}`, ...details, stack].join("\n");
}

function watch(worker, file) {
  emit({ runner: "ava" });
  worker.on("message", ({ ava: { type, title, err, duration, skip, todo, knownFailing } = {} }) => {
    const test = identify(file, title ? [title] : []);
    const details = { milliseconds: duration, message: err ? describe(err) : "" };
    if (type === "selected-test") {
      if (skip || todo) finished(test, "skipped");
      else unfinished.set(test.id, test);
    } else if (type === "test-passed" || type === "test-failed") {
      unfinished.delete(test.id);
      finished(test, err ? "failed" : knownFailing ? "skipped" : "passed", details);
    } else if (err) {
      finished(identify(file), "error", details);
    }
  });
}

threads.Worker = class extends threads.Worker {
  constructor(script, options) {
    super(script, options);
    if (options?.workerData?.options?.file) watch(this, options.workerData.options.file);
  }
};
require("node:module").syncBuiltinESMExports();
