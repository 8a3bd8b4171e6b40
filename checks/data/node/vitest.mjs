// A reporter for Vitest.
import report from "./report.cjs";

const { emit, identify, selected, describe, finished } = report;

export default class Observer {
  onInit() {
    emit({ runner: "vitest" });
  }

  // Since version 3.
  onTestRunEnd(modules) {
    this.onFinished(modules.map((each) => each.task));
  }

  onFinished(files = []) {
    if (this.done) return;
    this.done = true;
    for (const file of files) walk(file, file.filepath, []);
  }
}

function walk(task, file, titles) {
  const { state, errors = [], duration } = task.result || {};
  const test = identify(file, titles);
  const message = errors.map(describe).join("\n");
  if (task.tasks) {
    if (state === "fail" && errors.length) finished(identify(file), "error", 0, message);
    for (const child of task.tasks) walk(child, file, [...titles, child.name]);
  } else {
    const outcome = task.fails ? "skipped" : { pass: "passed", fail: "failed" }[state] || "skipped";
    if (outcome !== "skipped" || selected(test)) finished(test, outcome, duration, outcome === "failed" ? message : "");
  }
}
