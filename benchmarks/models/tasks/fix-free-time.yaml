kind: fix
language: python
requirements: |
  With meetings from 9 to 17 and from 10 to 11, `agenda.merge` says that I am busy only from 9 to 11. Meetings that
  overlap or lie inside others must be handled as the docstrings of `agenda.py` say, throughout the module.
start:
  agenda.py: |
    """Meetings are (start, end) pairs, in any order."""

    def merge(meetings):
        """The busy spans in order. Meetings that overlap or touch become one."""
        spans = []
        for start, end in sorted(meetings):
            if spans and start <= spans[-1][1]:
                spans[-1] = (spans[-1][0], end)
            else:
                spans.append((start, end))
        return spans

    def free(meetings, opens, closes):
        """The spans of some length between `opens` and `closes` in which there is no meeting."""
        spans, at = [], opens
        for start, end in sorted(meetings):
            if at < min(start, closes):
                spans.append((at, min(start, closes)))
            at = end
        return spans + ([(at, closes)] if at < closes else [])
  test_agenda.py: |
    import unittest
    from agenda import free, merge

    class AgendaTest(unittest.TestCase):
        def test_merge(self):
            self.assertEqual(merge([(4, 5), (1, 2), (2, 3)]), [(1, 3), (4, 5)])
        def test_free(self):
            self.assertEqual(free([(10, 11)], 9, 17), [(9, 10), (11, 17)])
hidden: |
  from agenda import free, merge

  class Hidden(unittest.TestCase):
      def test_merge(self):
          self.assertEqual(merge([(10, 11), (9, 17), (12, 13), (17, 18), (20, 21)]), [(9, 18), (20, 21)])
      def test_free_around_a_nested_meeting(self):
          self.assertEqual(free([(9, 17), (10, 11)], 8, 18), [(8, 9), (17, 18)])
      def test_free_with_meetings_out_of_hours(self):
          self.assertEqual(free([(5, 6), (20, 21)], 9, 17), [(9, 17)])
reference:
  agenda.py: |
    def merge(meetings):
        spans = []
        for start, end in sorted(meetings):
            if spans and start <= spans[-1][1]:
                spans[-1] = (spans[-1][0], max(spans[-1][1], end))
            else:
                spans.append((start, end))
        return spans

    def free(meetings, opens, closes):
        spans, at = [], opens
        for start, end in sorted(meetings):
            if at < min(start, closes):
                spans.append((at, min(start, closes)))
            at = max(at, end)
        return spans + ([(at, closes)] if at < closes else [])
wrong:
  why: Only the function in the report is fixed.
  file: agenda.py
  old: at = max(at, end)
  new: at = end
