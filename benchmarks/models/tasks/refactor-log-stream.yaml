kind: refactor
language: python
requirements: |
  Our logs no longer fit in memory. Add `iter_entries(lines)` to `logs.py`: it takes any iterable of lines, and yields
  each entry as soon as it is known to be complete, reading no further. Rebuild `parse` on top of it, with the same
  results and errors as today.
start:
  logs.py: |
    def parse(lines):
        """A list of (level, message). An indented line continues the entry before it."""
        entries = []
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            if line[0] in " \t" and entries:
                entries[-1] = (entries[-1][0], entries[-1][1] + "\n" + line.strip())
                continue
            level, colon, message = line.partition(":")
            if not colon or not level.isalpha():
                raise ValueError(f"line {number}: no level")
            entries.append((level.upper(), message.strip()))
        return entries
  test_logs.py: |
    import unittest
    from logs import parse

    class LogsTest(unittest.TestCase):
        def test_parse(self):
            self.assertEqual(parse(["info: a", "  b", "warn: c"]), [("INFO", "a\nb"), ("WARN", "c")])
hidden: |
  from logs import iter_entries, parse

  class Hidden(unittest.TestCase):
      def test_reads_no_further_than_it_must(self):
          lines = iter(["info: a\n", "\n", "\tb\n", "warn: c\n", "unread"])
          self.assertEqual((next(iter_entries(lines)), next(lines)), (("INFO", "a\nb"), "unread"))
      def test_parse_still_gives_a_list(self):
          self.assertEqual([parse([]), parse(["info: a: b", "x:"])], [[], [("INFO", "a: b"), ("X", "")]])
      def test_errors_count_blank_lines(self):
          self.assertRaisesRegex(ValueError, "^line 3: no level$", parse, ["info: a", "", "oops"])
          self.assertRaisesRegex(ValueError, "^line 1: no level$", parse, [" info: a"])
reference:
  logs.py: |
    def iter_entries(lines):
        entry = None
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            if line[0] in " \t" and entry:
                entry = (entry[0], entry[1] + "\n" + line.strip())
                continue
            if entry:
                yield entry
            level, colon, message = line.partition(":")
            if not colon or not level.isalpha():
                raise ValueError(f"line {number}: no level")
            entry = (level.upper(), message.strip())
        if entry:
            yield entry

    def parse(lines):
        return list(iter_entries(lines))
wrong:
  why: Blank lines are filtered out first, so errors give the wrong line.
  file: logs.py
  old: enumerate(lines, 1)
  new: enumerate(filter(str.strip, lines), 1)
