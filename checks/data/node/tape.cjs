// Listens to each test that tape queues. A subtest counts as part of the outermost test.
const { request, emit, identify, finished, unfinished } = require("./report.cjs");

const { now } = Date;

/** tape turns a crash or a time-out into a failed assertion too. */
function describe({ operator, name, error, expected, actual }) {
  if (["fail", "error"].includes(operator) || error?.message !== name) return error?.stack || name;
  const { inspect } = require("node:util");
  return `AssertionError: ${name}\nexpected: ${inspect(expected)}\nactual: ${inspect(actual)}`;
}

function watch(root, file) {
  const test = identify(file, [root.name]);
  const failures = [];
  let started;
  (function listen(each) {
    each.on("test", listen);
    each.on("result", (result) => result.ok === false && !result.todo && failures.push(describe(result)));
  })(root);
  root.once("prerun", () => {
    if (!process.env.GAUNTLET_INSIDE_TEST) emit({ runner: "tape" });
    process.env.GAUNTLET_INSIDE_TEST = "1";
    unfinished.set(root, test);
    started = now();
  });
  root.once("end", () => {
    unfinished.delete(root);
    const outcome = failures.length ? "failed" : root._skip || root._todo || !root._cb ? "skipped" : "passed";
    finished(test, outcome, { milliseconds: now() - started, message: failures[0] });
  });
  if (!request.probing) return;
  // A throw would end the process, and hide what the later tests make of an edit.
  const { run } = root;
  root.run = () => {
    try {
      run.call(root);
    } catch (error) {
      root.end(error);
    }
  };
}

module.exports = (Results) => {
  const { push } = Results.prototype;
  Results.prototype.push = function (test) {
    const frames = new Error().stack.split("\n").slice(2);
    const own = frames.find((frame) => !/node_modules|node:|<anonymous>\)?$/.test(frame)) || "";
    watch(test, (own.match(/(?:\(|at )([^(]*?):\d+:\d+\)?$/) || process.argv)[1]);
    return push.call(this, test);
  };
};
