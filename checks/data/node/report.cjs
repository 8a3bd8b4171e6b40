// What the Node observers share.
const fs = require("node:fs");
const path = require("node:path");
const { fileURLToPath } = require("node:url");

const folder = process.env.GAUNTLET_OBSERVE;
const request = JSON.parse(fs.readFileSync(path.join(folder, "request.json"), "utf8"));
// Opened and bound now, since a test may replace the functions of `fs`.
const results = fs.openSync(path.join(folder, "results.jsonl"), "a");
const { writeSync } = fs;
const ids = request.ids && new Set(request.ids.map((id) => id.replace(/\[\d+\]$/, "")).concat(request.ids));

function emit(fields) {
  writeSync(results, `${JSON.stringify(fields)}\n`);
}

function fromRoot(file) {
  const plain = file.startsWith("file:") ? fileURLToPath(file) : file;
  const name = path.relative(request.root, plain).split(path.sep).join("/");
  // A test that was compiled from TypeScript goes by its source.
  const [, outer, inner, kind] = name.match(/^(.*?)\b(?:dist|build|out)\/(.*)\.([cm]?)js$/) || [];
  const sources = inner ? ["", "src/"].map((folder) => `${outer}${folder}${inner}.${kind}ts`) : [];
  return sources.find((source) => fs.existsSync(path.join(request.root, source))) || name;
}

function identify(file, titles = []) {
  return { id: [fromRoot(file), ...titles].join("::"), file: fromRoot(file) };
}

function selected({ id, file }) {
  return (!request.files || request.files.includes(file)) && (!ids || !id || ids.has(id));
}

/** The text of an error, starting with its type and message. */
function describe(error) {
  if (!error || typeof error !== "object") return String(error ?? "");
  const summary = `${error.name || "Error"}: ${error.message}`;
  const stack = String(error.stack || "");
  return (stack.includes(error.message) ? stack : `${summary}\n${stack}`).slice(0, 4000);
}

/** Whether a failure's text shows that the test itself found a wrong result. */
function asserted(text, file) {
  const plain = text.replace(/\x1b\[[0-9;]*m/g, "");
  if (/unwanted (exception|rejection)|not\.toThrow|promise rejected|(to not|not to) throw|Node\.js v\d|got 5\d\d "/.test(plain)) return false;
  if (/^\W*(\w*AssertionError|TestingLibraryElementError|(Error: )?(expect\(|expected |promise resolved |Snapshot |assert[.(]))/.test(plain)) {
    const own = (plain.match(/^\s+at .*$/gm) || []).find((frame) => !/node_modules|node:|<anonymous>\)?$/.test(frame));
    return !own || own.includes(file) || /test|spec/i.test(own.replace(request.root, ""));
  }
  return /^Error: /.test(plain) && (plain.match(/^\s+at .*$/m) || [""])[0].includes(file);
}

/** `retried` is for a test that the runner itself ran again after a failure. */
function finished(test, outcome, { milliseconds, message = "", line, retried } = {}) {
  const isCheck = outcome === "failed" && asserted(message, test.file);
  const flaky = outcome === "passed" && Boolean(retried);
  emit({ ...test, outcome, seconds: (milliseconds || 0) / 1000, message, line: line || 0, asserted: isCheck, flaky });
  return isCheck;
}

/** The tests or files in progress. A call of process.exit(0) must not hide them and those that come after. */
const unfinished = new Map();
process.on("exit", () => unfinished.forEach((test) => emit({ ...test, outcome: "started" })));

module.exports = { request, emit, fromRoot, identify, selected, describe, finished, unfinished };
