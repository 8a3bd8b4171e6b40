// Given to Mocha's --require. It listens to the runner, so the project's own reporter stays.
const fs = require("node:fs");
const path = require("node:path");
const { createRequire } = require("node:module");
const { request, emit, identify, selected, describe, finished } = require("./report.cjs");

const mocha = createRequire(fs.realpathSync(process.argv[1]))("mocha");
const Mocha = mocha.default || mocha;
const { run, loadFilesAsync } = Mocha.prototype;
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
      finished(identify(path.resolve(file)), "error", 0, describe(error));
    }
  }
  this.files = files;
};

function prune(suite) {
  suite.bail(false);
  suite.tests = suite.tests.filter((test) => selected(named(test)));
  suite.suites.forEach(prune);
}

Mocha.prototype.run = function (done) {
  if (process.env.GAUNTLET_INSIDE_TEST) return run.call(this, done);
  process.env.GAUNTLET_INSIDE_TEST = "1";
  emit({ runner: "mocha" });
  if (!loadFilesAsync && this.files.length) {
    this.loadFiles(); // Before version 7, `run` loads them.
    this.files = [];
  }
  prune(this.suite);
  listen(Mocha.Runner.prototype);
  return run.call(this, (failures) => done?.(failures + Number(unloadable)));
};

function listen(runners) {
  const start = runners.run;
  runners.run = function (...options) {
    runners.run = start;
    observe(this);
    return start.apply(this, options);
  };
}

function observe(runner) {
  runner.on("pass", (test) => finished(named(test), "passed", test.duration));
  runner.on("pending", (test) => finished(named(test), "skipped", 0));
  runner.on("fail", (test, error) => {
    const isCheck = finished(named(test), test.type === "hook" ? "error" : "failed", test.duration, describe(error));
    if (isCheck && request.stop_early) runner.abort?.();
  });
}
