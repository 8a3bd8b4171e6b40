kind: fix
language: node
requirements: |
  `latest(["1.9.0", "1.10.0"])` returns "1.9.0". Make `versions.js` follow the precedence rules of Semantic Versioning
  2.0.0, pre-releases and build metadata included. Every input is a valid version.
start:
  package.json: |
    {"name": "versions", "private": true, "scripts": {"test": "node --test"}}
  versions.js: |
    /** Returns -1, 0 or 1. */
    const compare = (a, b) => (a < b ? -1 : a > b ? 1 : 0);

    /** The highest version, or undefined if there is none. The list is left as it is. */
    const latest = (versions) => [...versions].sort().at(-1);

    module.exports = { compare, latest };
  versions.test.js: |
    const assert = require("node:assert/strict");
    const test = require("node:test");
    const { compare, latest } = require("./versions");

    test("compare", () => assert.equal(compare("1.2.3", "1.3.0"), -1));
    test("latest", () => assert.equal(latest(["2.0.0", "1.0.0"]), "2.0.0"));
hidden: |
  const { compare, latest } = load("versions.js");
  const rising = (...list) =>
    list.forEach((a, i) => list.forEach((b, j) => assert.ok(compare(a, b) === Math.sign(i - j), `${a} ${b}`)));

  test("numbers", () => rising("0.9.9", "1.9.0", "1.10.0", "10.0.0"));
  test("pre-releases", () => rising(...["-9", "-1a", "-B", "-a", "-a.2", "-a.10", "-a.x", ""].map((s) => `2.1.0${s}`)));
  test("hyphens in a pre-release", () => rising("1.0.0-rc-a", "1.0.0-rc-b"));
  test("build metadata", () => assert.ok(compare("1.0.0+x-1", "1.0.0") === 0));
  test("latest", () => {
    assert.equal(latest(Object.freeze(["1.10.0", "1.9.0", "1.10.0-rc.1"])), "1.10.0");
    assert.equal(latest([]), undefined);
  });
reference:
  versions.js: |
    const plain = (a, b) => (a < b ? -1 : a > b ? 1 : 0);
    function part(a, b) {
      const [x, y] = [a, b].map((text) => /^\d+$/.test(text));
      return x && y ? plain(BigInt(a), BigInt(b)) : plain(y, x) || plain(a, b);
    }
    function dotted(a, b) {
      const [x, y] = [a.split("."), b.split(".")];
      return x.slice(0, y.length).map((each, i) => part(each, y[i])).find(Boolean) ?? plain(x.length, y.length);
    }
    function compare(a, b) {
      const [[x, p], [y, q]] = [a, b].map((version) => version.split("+")[0].split(/-(.*)/));
      return dotted(x, y) || (p && q ? dotted(p, q) : plain(!p, !q));
    }
    module.exports = { compare, latest: (versions) => [...versions].sort(compare).at(-1) };
wrong:
  why: A pre-release is cut at its second hyphen.
  file: versions.js
  old: split(/-(.*)/)
  new: split("-")
