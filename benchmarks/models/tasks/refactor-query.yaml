kind: refactor
language: node
requirements: |
  The two functions of `urls.js` each build a query string. Move that into a new `query.js`, exporting `{ encode }`.
  `encode(params)` returns the query string that `apiUrl` makes today, without the "?". Both functions must use it, and
  must return exactly what they do today for every input.
start:
  package.json: |
    {"name": "urls", "private": true, "scripts": {"test": "node --test"}}
  urls.js: |
    exports.apiUrl = (path, params) => {
      const pairs = [];
      for (const key of Object.keys(params)) {
        for (const value of [params[key]].flat()) {
          if (value !== undefined) pairs.push(`${encodeURIComponent(key)}=${encodeURIComponent(value ?? "")}`);
        }
      }
      return pairs.length ? `/api/${path}?${pairs.join("&")}` : `/api/${path}`;
    };

    exports.pageUrl = (path, params) => {
      const pairs = [];
      for (const key of Object.keys(params)) {
        for (const value of [params[key]].flat()) {
          if (value != undefined) pairs.push(`${encodeURIComponent(key)}=${encodeURIComponent(value)}`);
        }
      }
      return pairs.length ? `/${path}?${pairs.join("&")}` : `/${path}`;
    };
  urls.test.js: |
    const assert = require("node:assert/strict");
    const test = require("node:test");
    const { apiUrl, pageUrl } = require("./urls");

    test("api", () => assert.equal(apiUrl("a", { q: "x y", n: [1, 2] }), "/api/a?q=x%20y&n=1&n=2"));
    test("page", () => assert.equal(pageUrl("a", { q: "x", r: undefined }), "/a?q=x"));
hidden: |
  const { encode } = load("query.js");
  const { apiUrl, pageUrl } = load("urls.js");
  const params = { "a b": ["x&y", null, 0], c: null, d: undefined, e: "", f: false };

  test("encode", () => assert.equal(encode(params), "a%20b=x%26y&a%20b=&a%20b=0&c=&e=&f=false"));
  test("api", () => assert.deepEqual([apiUrl("p", { c: null }), apiUrl("p", { c: [] })], ["/api/p?c=", "/api/p"]));
  test("page", () => assert.equal(pageUrl("p", params), "/p?a%20b=x%26y&a%20b=0&e=&f=false"));
  test("page with nothing left", () => assert.equal(pageUrl("p", { c: null }), "/p"));
  test("the logic has moved", () => assert.doesNotMatch(require("fs").readFileSync("urls.js", "utf8"), /encodeURIComponent\(/));
reference:
  query.js: |
    exports.encode = (params) =>
      Object.entries(params)
        .flatMap(([key, values]) => [values].flat().filter((value) => value !== undefined).map((value) => [key, value ?? ""]))
        .map((pair) => pair.map(encodeURIComponent).join("="))
        .join("&");
  urls.js: |
    const { encode } = require("./query");
    const join = (path, query) => (query ? `${path}?${query}` : path);
    const withoutNulls = (params) =>
      Object.fromEntries(Object.entries(params).map(([key, values]) => [key, [values].flat().filter((value) => value !== null)]));

    exports.apiUrl = (path, params) => join(`/api/${path}`, encode(params));
    exports.pageUrl = (path, params) => join(`/${path}`, encode(withoutNulls(params)));
wrong:
  why: The two loops looked the same, but only one of them leaves out null.
  file: urls.js
  old: encode(withoutNulls(params))
  new: encode(params)
