// Given to Mocha's --require. It listens to the runner, so the project's own reporter stays.
const fs = require("node:fs");
const path = require("node:path");
const { createRequire } = require("node:module");
const { request, emit, identify, selected, describe, finished, unfinished } = require("./report.cjs");

const mocha = createRequire(fs.realpathSync(process.argv[1]))("mocha");
const Mocha = mocha.default || mocha;
const { loadFilesAsync } = Mocha.prototype;
const { run } = Mocha.Runner.prototype;
const titles = (node) => (node.parent ? [...titles(node.parent), node.title] : []);
const named = (test) => identify(test.file || test.parent.file || "", titles(test));
let unloadable = false;

// Mocha would stop at the first file that cannot load, and hide the results of the rest.
Mocha.prototype.loadFilesAsync = async function (options) {
  const { files } = this;
  for (const file of files) {
    try {
      this.files = [file];
      await loadFilesAsync.call(this, options);
    } catch (error) {
      unloadable ||= selected({ file: identify(path.resolve(file)).file });
      finished(identify(path.resolve(file)), "error", { message: describe(error) });
    }
  }
  this.files = files;
};

function prune(suite) {
  suite.bail(false);
  suite.tests = suite.tests.filter((test) => selected(named(test)));
  suite.suites.forEach(prune);
}

// With --parallel, this runs in each worker, once for each file.
Mocha.Runner.prototype.run = function (done, ...options) {
  if (process.env.GAUNTLET_INSIDE_TEST) return run.call(this, done, ...options);
  process.env.GAUNTLET_INSIDE_TEST = "1";
  emit({ runner: "mocha" });
  prune(this.suite);
  this.on("test", (test) => unfinished.set(this, named(test)));
  for (const event of ["test end", "end"]) this.on(event, () => unfinished.delete(this));
  this.on("pass", (test) => finished(named(test), "passed", { milliseconds: test.duration, retried: test.currentRetry?.() }));
  this.on("pending", (test) => finished(named(test), "skipped"));
  this.on("fail", (test, error) => {
    const details = { milliseconds: test.duration, message: describe(error) };
    if (finished(named(test), test.type === "hook" ? "error" : "failed", details) && request.stop_early) this.abort?.();
  });
  this.on("end", () => delete process.env.GAUNTLET_INSIDE_TEST);
  return run.call(this, (failures) => done?.(failures + Number(unloadable)), ...options);
};
