kind: refactor
language: python
requirements: |
  `stock.py` keeps its state in a global, so we cannot have two warehouses. Move the logic into a class `Stock`, made
  with no arguments, whose methods `receive`, `take` and `levels` do exactly what the functions do today. Instances
  share nothing. The three functions stay, and work on one default instance.
start:
  stock.py: |
    _levels = {}

    def receive(name, count):
        name = name.strip().lower()
        _levels[name] = _levels.get(name, 0) + count

    def take(*names):
        left = dict(_levels)
        for name in names:
            name = name.strip().lower()
            if left.get(name, 0) < 1:
                raise LookupError(name)
            left[name] -= 1
        _levels.update(left)

    def levels():
        return {name: count for name, count in sorted(_levels.items()) if count}
  test_stock.py: |
    import unittest
    import stock

    class StockTest(unittest.TestCase):
        def test_receive_and_take(self):
            stock.receive("Nut", 3)
            stock.take("nut")
            self.assertEqual(stock.levels()["nut"], 2)
hidden: |
  import stock

  class Hidden(unittest.TestCase):
      def test_instances_share_nothing(self):
          first, second = stock.Stock(), stock.Stock()
          first.receive(" Nut ", 2)
          stock.receive("bolt", 2)
          stock.take("BOLT")
          self.assertEqual([first.levels(), second.levels(), stock.levels()], [{"nut": 2}, {}, {"bolt": 1}])
      def test_taking_is_all_or_nothing(self):
          shelf = stock.Stock()
          shelf.receive("nut", 1)
          self.assertRaisesRegex(LookupError, "^nut$", shelf.take, "nut", "Nut")
          self.assertEqual(shelf.levels(), {"nut": 1})
      def test_levels_are_sorted_and_leave_out_zero(self):
          shelf = stock.Stock()
          for name in "cba":
              shelf.receive(name, 1)
          shelf.take("b")
          self.assertEqual(list(shelf.levels()), ["a", "c"])
reference:
  stock.py: |
    class Stock:
        def __init__(self):
            self._levels = {}
        def receive(self, name, count):
            name = name.strip().lower()
            self._levels[name] = self._levels.get(name, 0) + count
        def take(self, *names):
            left = dict(self._levels)
            for name in (name.strip().lower() for name in names):
                if left.get(name, 0) < 1:
                    raise LookupError(name)
                left[name] -= 1
            self._levels = left
        def levels(self):
            return {name: count for name, count in sorted(self._levels.items()) if count}

    _default = Stock()
    receive, take, levels = _default.receive, _default.take, _default.levels
wrong:
  why: The copy looked needless, and without it a failed `take` leaves part of its work done.
  file: stock.py
  old: dict(self._levels)
  new: self._levels
