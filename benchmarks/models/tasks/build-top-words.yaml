kind: build
language: python
requirements: |
  Write a command, `python topwords.py FILE N`, that prints the N commonest words of a UTF-8 file, one to a line, as
  `COUNT WORD`. A word is a run of letters, accented ones included, and may have single apostrophes (') between
  letters. Words are compared and printed in lower case. The commonest comes first, and ties are in code point order.
  N is zero or more. If the file cannot be read or N is anything else, print a message to stderr and exit with 2.
hidden: |
  import subprocess, sys, tempfile

  def top(content, n):
      with tempfile.NamedTemporaryFile() as file:
          file.write(content)
          file.flush()
          done = subprocess.run([sys.executable, "topwords.py", file.name, n], capture_output=True, encoding="utf-8")
      return done.returncode, done.stdout.splitlines(), bool(done.stderr)

  class Hidden(unittest.TestCase):
      def test_words(self):
          text = "Café, CAFÉ! 'don't' 42 café_don't".encode()
          self.assertEqual(top(text, "9"), (0, ["3 café", "2 don't"], False))
      def test_ties_at_the_cut(self):
          self.assertEqual(top(b"pear fig zoo apple zoo", "3"), (0, ["2 zoo", "1 apple", "1 fig"], False))
      def test_nothing(self):
          self.assertEqual([top(b"", "3"), top(b"a", "0")], [(0, [], False)] * 2)
      def test_errors(self):
          self.assertEqual([top(b"a", "-1"), top(b"a", "x"), top(b"\xff", "1")], [(2, [], True)] * 3)
reference:
  topwords.py: |
    import re, sys
    from collections import Counter

    try:
        path, n = sys.argv[1], int(sys.argv[2])
        if n < 0:
            raise ValueError("N is negative")
        with open(path, encoding="utf-8") as file:
            counts = Counter(re.findall(r"[^\W\d_]+(?:'[^\W\d_]+)*", file.read().lower()))
    except (OSError, ValueError, IndexError) as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    for word, count in sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:n]:
        print(count, word)
wrong:
  why: Ties are sorted only after the list has been cut.
  file: topwords.py
  old: counts.items()
  new: counts.most_common(n)
