kind: build
language: python
requirements: |
  Write `jobs.py` with `order(needs: dict[str, list[str]]) -> list[str]`. The argument maps each job to the jobs that
  must come before it; a job that is only named in a list needs nothing. Return every job once. At each step, take the
  alphabetically first job whose needs have all been taken. Raise ValueError if there is a cycle. Leave the argument
  unchanged. Chains of 5,000 jobs must work.
hidden: |
  from jobs import order

  class Hidden(unittest.TestCase):
      def test_first_ready_job_at_each_step(self):
          self.assertEqual(order({"z": [], "b": ["a"], "a": []}), ["a", "b", "z"])
      def test_implied_and_repeated_needs(self):
          needs = {"a": ["c", "c", "b"]}
          self.assertEqual((order(needs), needs), (["b", "c", "a"], {"a": ["c", "c", "b"]}))
      def test_empty(self):
          self.assertEqual(order({}), [])
      def test_cycles(self):
          self.assertRaises(ValueError, order, {"a": ["a"]})
          self.assertRaises(ValueError, order, {"x": [], "a": ["b"], "b": ["a"]})
      def test_long_chain(self):
          self.assertEqual(order({str(n): [str(n + 1)] for n in range(5000)}), [str(n) for n in range(5000, -1, -1)])
reference:
  jobs.py: |
    from graphlib import TopologicalSorter

    def order(needs):
        sorter, ready, taken = TopologicalSorter(needs), [], []
        sorter.prepare()
        while sorter.is_active():
            ready = sorted([*ready, *sorter.get_ready()])
            taken.append(ready.pop(0))
            sorter.done(taken[-1])
        return taken
wrong:
  why: A job that has just become ready waits behind those that were ready before.
  file: jobs.py
  old: sorted([*ready, *sorter.get_ready()])
  new: ready + sorted(sorter.get_ready())
