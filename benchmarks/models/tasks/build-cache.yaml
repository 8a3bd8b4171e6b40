kind: build
language: node
requirements: |
  Write `cache.js`, exporting `{ Cache }`. `new Cache({ capacity, ttl, now })` holds at most `capacity` entries, and
  `now()` gives the time in milliseconds. `set(key, value)` stores any value; the entry expires once `ttl` milliseconds
  have passed since it was last set. `get(key)` returns the value, or undefined if it is missing or expired. Both count
  as a use. Keys are compared as a Map compares them. When room is needed, expired entries go first, and only then the
  least recently used. The `size` property counts the entries that have not expired. A capacity that is not a positive
  integer throws a RangeError.
hidden: |
  const { Cache } = load("cache.js");
  let time = 0;
  const fresh = () => new Cache({ capacity: 2, ttl: 10, now: () => time });

  test("least recently used", () => {
    const cache = fresh();
    cache.set(1, 0); cache.set("1", "b"); cache.get(1); cache.set("c", "c");
    assert.deepEqual([cache.get(1), cache.get("1"), cache.size], [0, undefined, 2]);
  });
  test("setting again is a use and evicts nothing", () => {
    const cache = fresh();
    cache.set("a", 1); cache.set("b", 2); cache.set("a", 3);
    assert.equal(cache.size, 2);
    cache.set("c", 4);
    assert.deepEqual([cache.get("a"), cache.get("b")], [3, undefined]);
  });
  test("reading does not put off expiry", () => {
    const cache = fresh();
    cache.set("a", 1); time += 9;
    assert.equal(cache.get("a"), 1);
    time += 1;
    assert.deepEqual([cache.size, cache.get("a")], [0, undefined]);
  });
  test("expired entries go first", () => {
    const cache = fresh();
    cache.set("a", 1); time += 5; cache.set("b", 2); cache.get("a"); time += 5; cache.set("c", 3);
    assert.deepEqual([cache.get("b"), cache.get("c")], [2, 3]);
  });
  test("capacity", () => {
    for (const capacity of [0, 1.5]) assert.throws(() => new Cache({ capacity, ttl: 1, now: Date.now }), RangeError);
  });
reference:
  cache.js: |
    exports.Cache = class {
      #entries = new Map();
      constructor({ capacity, ttl, now }) {
        if (!Number.isInteger(capacity) || capacity < 1) throw new RangeError("capacity");
        Object.assign(this, { capacity, ttl, now });
      }
      get size() {
        for (const [key, entry] of this.#entries) if (entry.ends <= this.now()) this.#entries.delete(key);
        return this.#entries.size;
      }
      get(key) {
        const entry = this.#entries.get(key);
        this.#entries.delete(key);
        if (!entry || entry.ends <= this.now()) return undefined;
        this.#entries.set(key, entry);
        return entry.value;
      }
      set(key, value) {
        this.#entries.delete(key);
        if (this.size >= this.capacity) this.#entries.delete(this.#entries.keys().next().value);
        this.#entries.set(key, { value, ends: this.now() + this.ttl });
      }
    };
wrong:
  why: A live entry is evicted while an expired one stays.
  file: cache.js
  old: this.size >= this.capacity
  new: this.#entries.size >= this.capacity
