// A reporter for Vitest.
import fs from "node:fs";
import report from "./report.cjs";

const { emit, identify, selected, describe, finished } = report;

export default class Observer {
  onInit({ projects = [] }) {
    emit({ runner: "vitest" });
    // Vite refuses files outside the project, and the packages are links to such files.
    for (const project of projects) (project.vite || project.server).config.server.fs.strict = false;
  }

  // Since version 3.
  onTestRunEnd(modules) {
    this.onFinished(modules.map((each) => each.task));
  }

  onFinished(files = []) {
    if (this.done) return;
    this.done = true;
    for (const file of files) {
      const inline = fs.readFileSync(file.filepath, "utf8").includes("import.meta.vitest");
      walk(file, [], (titles) => ({ ...identify(file.filepath, titles), inline }));
    }
  }
}

function walk(task, titles, named) {
  const { state, errors = [], duration, retryCount } = task.result || {};
  const message = errors.map(describe).join("\n");
  if (task.tasks) {
    if (state === "fail" && errors.length) finished(named([]), "error", { message });
    for (const child of task.tasks) walk(child, [...titles, child.name], named);
  } else {
    const outcome = task.fails ? "skipped" : { pass: "passed", fail: "failed" }[state] || "skipped";
    const details = { milliseconds: duration, message, retried: retryCount };
    if (outcome !== "skipped" || selected(named(titles))) finished(named(titles), outcome, details);
  }
}
