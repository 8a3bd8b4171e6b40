// A reporter for node:test.
const fs = require("node:fs");
const path = require("node:path");

// Node gives this reporter to a runner that a test starts, too.
const nested = Boolean(process.env.GAUNTLET_INSIDE_TEST) || !process.env.GAUNTLET_OBSERVE;
const isBareScript = (code) => /\bassert\b[.\w]*\(/.test(code) && !code.includes("node:test");

module.exports = async function* observer(events) {
  if (nested) {
    for await (const _ of events);
    return;
  }
  const { emit, identify, selected, describe, finished, unfinished } = require("./report.cjs");
  const titles = [];
  const printed = new Map();
  let running = process.execArgv.includes("--test") ? "" : process.argv[1];
  emit({ runner: "node:test" });
  for await (const { type, data } of events) {
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type === "test:stdout") running = path.resolve(data.file);
    if (type === "test:stderr") {
      const file = path.resolve(data.file);
      printed.set(file, ((printed.get(file) || "") + data.message).slice(-4000));
    }
    if (!["test:dequeue", "test:pass", "test:fail"].includes(type)) continue;

    const defining = identify(data.file || running || "").file;
    const isFile = data.nesting === 0 && identify(path.resolve(data.name)).file === defining;
    const test = isFile ? identify(data.name) : identify(running || data.file, [...titles.slice(0, data.nesting), data.name]);
    const key = `${test.file} ${data.name}`;
    if (type === "test:dequeue") {
      if (!isFile && selected({ file: test.file })) unfinished.set(key, identify(running || data.file, [data.name]));
      continue;
    }
    unfinished.delete(key);
    const { error, duration_ms: milliseconds, type: kind } = data.details;
    const ofChildren = error && error.failureType === "subtestsFailed";
    if (!selected({ file: test.file })) continue;
    if (isFile) {
      // Node counts any file that exits with 0 as a test. Only a script of bare assertions is one.
      const said = (printed.get(path.resolve(data.name)) || describe(error)).replace(/\nNode\.js v.*/, "");
      const message = said.replace(/^[^]*?(?=^\w*Error\b)/m, "");
      if (error && !ofChildren) finished(test, message.startsWith("AssertionError") ? "failed" : "error", { milliseconds, message });
      else if (!error && isBareScript(fs.readFileSync(data.name, "utf8"))) finished(test, "passed", { milliseconds });
    } else if (data.skip !== undefined || data.todo !== undefined || (data.expectFailure && !error)) {
      finished(test, "skipped");
    } else if (kind !== "suite" || (error && !ofChildren)) {
      const details = { milliseconds, message: describe(error?.cause ?? error), line: defining === test.file && data.line };
      finished(test, error ? "failed" : "passed", details);
    }
  }
};
