kind: build
language: node
requirements: |
  Write `csv.js`, exporting `{ parse }`. `parse(text)` returns an array of rows, each an array of strings. Commas
  separate fields, and LF or CRLF ends a row; the last row needs no ending. A field in double quotes may hold commas
  and line breaks, which are kept as they are, and `""` in it stands for one quote. Spaces are kept. Empty text has no
  rows, and an empty line is a row of one empty field. Throw a SyntaxError for a quote that is never closed, text after
  a closing quote, or a quote inside an unquoted field.
hidden: |
  const { parse } = load("csv.js");

  test("plain", () => assert.deepEqual(parse("a, b\r\n\nc,d\n"), [["a", " b"], [""], ["c", "d"]]));
  test("quoted", () => assert.deepEqual(parse('"a,""b""\r\nc",d'), [['a,"b"\r\nc', "d"]]));
  test("empty", () => assert.deepEqual([parse(""), parse('""')], [[], [[""]]]));
  test("a last field that is empty", () => assert.deepEqual(parse("a,b\nc,"), [["a", "b"], ["c", ""]]));
  test("errors", () => ['"a', '"a"b', 'a"b'].forEach((text) => assert.throws(() => parse(text), SyntaxError)));
reference:
  csv.js: |
    exports.parse = (text) => {
      const field = /(?:"((?:[^"]|"")*)"|([^",\n]*?))(,|\r?\n|$)/y;
      const rows = [];
      let row = [];
      while (field.lastIndex < text.length || row.length) {
        const match = field.exec(text);
        if (!match) throw new SyntaxError("misplaced quote");
        if (!row.length) rows.push(row);
        row.push(match[2] ?? match[1].replaceAll('""', '"'));
        if (match[3] !== ",") row = [];
      }
      return rows;
    };
wrong:
  why: An empty field at the very end is lost.
  file: csv.js
  old: " || row.length"
  new: ""
