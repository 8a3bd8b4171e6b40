// Loaded into every Node process of a test run. When the process is a test runner, it adds that runner's observer.
const Module = require("node:module");
const path = require("node:path");

let script;
const isProgram = (names) => new RegExp(`/node_modules/(\\.bin/(${names})|(${names})/((bin|entrypoints)/[^/]+|[^/]+\\.m?js))$`).test(script);
const mainScript = () => (process.argv[1] || "").split(path.sep).join("/");
const here = (name) => path.join(__dirname, name);

/** Vite may refuse to load a file from outside the project. It leaves one in node_modules to Node. */
function insideProject(name) {
  const fs = require("node:fs");
  const file = path.resolve("node_modules", `gauntlet-${name}`);
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, `export { default } from "${require("node:url").pathToFileURL(here(name))}";\n`);
  return file;
}

function attach() {
  script = mainScript();
  const { request, fromRoot, selected } = require("./report.cjs");
  const files = (request.files || []).map((file) => path.join(request.root, file));
  const escape = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const titles = (request.ids || []).map((id) => escape(id.split("::").pop().replace(/\[\d+\]$/, "")));
  const named = process.argv.some((word) => /^(-t$|--testNamePattern)/.test(word));
  const byTitle = titles.length && titles.length < 200 && !named ? [`--testNamePattern=${titles.join("|")}`] : [];
  const inside = { GAUNTLET_INSIDE_TEST: "1" };

  if (request.probing && isProgram("eslint|standard|xo|prettier|biome|oxlint|tsd")) {
    process.exit(0);
  } else if (process.env.NODE_TEST_CONTEXT) {
    Object.assign(process.env, inside);
    if (script && !selected({ file: fromRoot(process.argv[1]) })) process.exit(0);
    // Node says which file defines a test, but not which file was run. It does say which file printed a line.
    if (script) process.stdout.write("\n");
  } else if (isProgram("jest|jest-cli") || script.endsWith("/react-scripts/scripts/test.js")) {
    Object.assign(process.env, inside);
    process.argv.splice(2, 0, ...files.map(escape));
    process.argv.push("--reporters=default", `--reporters=${here("jest.cjs")}`, "--testLocationInResults", ...byTitle);
    if (request.files) process.argv.push("--passWithNoTests");
    if (request.files || request.probing) process.argv.push("--coverageThreshold={}");
  } else if (isProgram("vitest")) {
    Object.assign(process.env, inside);
    // The files come last, or an option such as --silent would take the first for its value.
    process.argv.push("--reporter=default", `--reporter=${insideProject("vitest.mjs")}`, ...byTitle, ...files);
    if (request.files && !process.argv.includes("--passWithNoTests")) process.argv.push("--passWithNoTests");
  } else if (isProgram("_?mocha") || /\/mocha\/lib\/cli\/cli\.c?js$/.test(script)) {
    // As one word, or a .mocharc.js that reads the arguments would take it for a file to test.
    if (!process.argv.some((word) => word.endsWith(here("mocha.cjs")))) process.argv.push(`--require=${here("mocha.cjs")}`);
  } else if (isProgram("ava")) {
    Object.assign(process.env, inside);
    require("./ava.cjs");
  }
}

if (process.env.GAUNTLET_OBSERVE && !process.env.GAUNTLET_INSIDE_TEST && !process.versions.bun) {
  attach();
  const { runMain } = Module;
  const { load } = Module.prototype;
  // Before version 15, nyc starts a script of its own, which then makes the runner the main module.
  Module.runMain = (...given) => {
    if (script !== mainScript()) attach();
    return runMain(...given);
  };
  // tape needs no program: any script that loads it is a runner.
  Module.prototype.load = function (file, ...more) {
    load.call(this, file, ...more);
    if (/[\\/]tape[\\/]lib[\\/]results\.js$/.test(file) && !process.env.GAUNTLET_INSIDE_TEST) require("./tape.cjs")(this.exports);
  };
}
