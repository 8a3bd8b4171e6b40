kind: build
language: python
requirements: |
  Write `bill.py` with `split(total: str, weights: list[int]) -> list[str]`, which shares an amount of money in
  proportion to the weights. The total is dollars with at most two decimals, such as "10" or "-0.05", of any size.
  Each share has exactly two decimals, and zero is "0.00". The shares add up to the total: round each down to a cent,
  then give the cents left over to the largest remainders, the earlier share winning a tie. A negative total is a
  refund, and gives the negatives of the positive total's shares. Raise ValueError for any other form of total, for a
  negative weight, or if no weight is above zero.
hidden: |
  from bill import split

  class Hidden(unittest.TestCase):
      def test_ties(self):
          self.assertEqual(split("100", [1, 1, 1]), ["33.34", "33.33", "33.33"])
      def test_largest_remainder(self):
          self.assertEqual(split("0.1", [0, 1, 2]), ["0.00", "0.03", "0.07"])
      def test_refund(self):
          self.assertEqual(split("-0.05", [1, 1, 0]), ["-0.03", "-0.02", "0.00"])
      def test_large(self):
          self.assertEqual(split("90071992547409.93", [1]), ["90071992547409.93"])
      def test_refused(self):
          for total, weights in [("1.005", [1]), ("NaN", [1]), ("", [1]), ("1", []), ("1", [0]), ("1", [2, -1])]:
              self.assertRaises(ValueError, split, total, weights)
reference:
  bill.py: |
    import re

    def split(total, weights):
        match = re.fullmatch(r"(-?)([0-9]+)(?:\.([0-9]{1,2}))?", total)
        if not match or not any(weights) or min(weights) < 0:
            raise ValueError("bad total or weights")
        cents = int(match[2] + (match[3] or "").ljust(2, "0"))
        shares = [cents * weight // sum(weights) for weight in weights]
        order = sorted(range(len(weights)), key=lambda i: -(cents * weights[i] % sum(weights)))
        for i in order[: cents - sum(shares)]:
            shares[i] += 1
        return [f"{match[1] if share else ''}{share // 100}.{share % 100:02}" for share in shares]
wrong:
  why: The cents left over go to the first shares, whatever their remainders.
  file: bill.py
  old: "-(cents * weights[i] % sum(weights))"
  new: "weights[i] == 0"
