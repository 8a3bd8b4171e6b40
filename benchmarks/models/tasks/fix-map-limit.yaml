kind: fix
language: node
requirements: |
  `mapLimit` sometimes returns its results in the wrong order, and one of our lists came back cut short. Make it do all
  that its comment in `pool.js` says.
start:
  package.json: |
    {"name": "pool", "private": true, "scripts": {"test": "node --test"}}
  pool.js: |
    /**
     * Calls `work` on every item, `limit` calls at a time, and resolves to the results in the order of the items.
     * A call starts as soon as another ends. The first failure rejects the promise, and no call starts after it.
     */
    exports.mapLimit = async (items, limit, work) => {
      const queue = [...items];
      const results = [];
      const worker = async () => {
        for (let item; (item = queue.shift()); ) results.push(await work(item));
      };
      await Promise.all(Array.from({ length: limit }, worker));
      return results;
    };
  pool.test.js: |
    const assert = require("node:assert/strict");
    const test = require("node:test");
    const { mapLimit } = require("./pool");

    test("maps", async () => assert.deepEqual(await mapLimit([1, 2, 3], 2, async (n) => n * 2), [2, 4, 6]));
hidden: |
  const { mapLimit } = load("pool.js");
  const turns = async (count) => { while (count--) await new Promise(setImmediate); };

  test("order, and no waiting for a batch", async () => {
    const ended = [];
    const results = await mapLimit([30, 2, 1], 2, async (n) => (await turns(n), ended.push(n), n));
    assert.deepEqual([results, ended], [[30, 2, 1], [2, 1, 30]]);
  });
  test("any item", async () => {
    const items = [0, "", undefined, null, 1];
    assert.deepEqual(await mapLimit(items, 2, async (item) => item), items);
    assert.deepEqual(await mapLimit([], 2, assert.fail), []);
  });
  test("nothing starts after a failure", async () => {
    const started = [];
    const work = async (n) => { started.push(n); await turns(n); if (n === 1) throw new Error("one"); };
    await assert.rejects(mapLimit([1, 9, 2, 3], 2, work), /one/);
    await turns(30);
    assert.deepEqual(started, [1, 9]);
  });
reference:
  pool.js: |
    exports.mapLimit = async (items, limit, work) => {
      const results = [];
      let next = 0;
      const worker = async () => {
        try {
          while (next < items.length) {
            const index = next++;
            results[index] = await work(items[index]);
          }
        } catch (error) {
          next = items.length;
          throw error;
        }
      };
      await Promise.all(Array.from({ length: limit }, worker));
      return results;
    };
wrong:
  why: Both reported symptoms are gone, but the other workers go on after a failure.
  file: pool.js
  old: next = items.length;
  new: ""
