// A reporter for node:test.
const fs = require("node:fs");
const path = require("node:path");

// Node gives this reporter to a runner that a test starts, too.
const nested = Boolean(process.env.GAUNTLET_INSIDE_TEST) || !process.env.GAUNTLET_OBSERVE;

module.exports = async function* observer(events) {
  if (nested) {
    for await (const _ of events);
    return;
  }
  const { emit, identify, selected, describe, finished } = require("./report.cjs");
  const titles = [];
  const printed = new Map();
  emit({ runner: "node:test" });
  for await (const { type, data } of events) {
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type === "test:stderr") {
      const file = path.resolve(data.file);
      printed.set(file, ((printed.get(file) || "") + data.message).slice(-4000));
    }
    if (type !== "test:pass" && type !== "test:fail") continue;

    const file = data.file || process.argv[1] || "";
    const isFile = data.nesting === 0 && identify(path.resolve(data.name)).file === identify(file).file;
    const test = identify(file, isFile ? [] : [...titles.slice(0, data.nesting), data.name]);
    const { error, duration_ms: time, type: kind } = data.details;
    const ofChildren = error && error.failureType === "subtestsFailed";
    if (!selected({ file: test.file })) continue;
    if (isFile) {
      // Node counts any file that exits with 0 as a test. Only a script of bare assertions is one.
      const said = (printed.get(path.resolve(data.name)) || describe(error)).replace(/\nNode\.js v.*/, "");
      const message = said.replace(/^[^]*?(?=^\w*Error\b)/m, "");
      if (error && !ofChildren) finished(test, message.startsWith("AssertionError") ? "failed" : "error", time, message);
      else if (!error && /\bassert\b[.\w]*\(/.test(fs.readFileSync(data.name, "utf8"))) finished(test, "passed", time);
    } else if (data.skip !== undefined || data.todo !== undefined || (data.expectFailure && !error)) {
      finished(test, "skipped", 0);
    } else if (kind !== "suite" || (error && !ofChildren)) {
      finished(test, error ? "failed" : "passed", time, error ? describe(error.cause ?? error) : "", data.line);
    }
  }
};
