kind: fix
language: python
requirements: |
  A monthly reminder that starts on 31 January crashes with "day is out of range for month". A reminder falls on the
  same day of the month as its first date, or on the last day of any month that is too short. Fix `monthly.py`.
start:
  monthly.py: |
    def add_months(day, months):
        """The date that many months later, or earlier if `months` is negative."""
        year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
        return day.replace(year=year, month=month + 1)

    def reminders(first, count):
        """The first `count` dates of a monthly reminder."""
        days = []
        for _ in range(count):
            days.append(first)
            first = add_months(first, 1)
        return days
  test_monthly.py: |
    import unittest
    from datetime import date
    from monthly import reminders

    class MonthlyTest(unittest.TestCase):
        def test_new_year(self):
            self.assertEqual(reminders(date(2023, 12, 5), 2), [date(2023, 12, 5), date(2024, 1, 5)])
hidden: |
  from datetime import date
  from monthly import add_months, reminders

  class Hidden(unittest.TestCase):
      def test_short_months(self):
          self.assertEqual(add_months(date(2024, 1, 31), 1), date(2024, 2, 29))
          self.assertEqual(add_months(date(2100, 3, 30), -1), date(2100, 2, 28))
      def test_no_drift(self):
          self.assertEqual([day.day for day in reminders(date(2023, 1, 31), 4)], [31, 28, 31, 30])
      def test_the_end_of_a_short_month_is_not_special(self):
          self.assertEqual(reminders(date(2023, 2, 28), 2)[1], date(2023, 3, 28))
      def test_none(self):
          self.assertEqual(reminders(date(2023, 1, 1), 0), [])
reference:
  monthly.py: |
    from calendar import monthrange

    def add_months(day, months):
        year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
        return day.replace(year=year, month=month + 1, day=min(day.day, monthrange(year, month + 1)[1]))

    def reminders(first, count):
        days = []
        for number in range(count):
            days.append(add_months(first, number))
        return days
wrong:
  why: The crash is gone, but after February the reminder stays on the 28th.
  file: monthly.py
  old: add_months(first, number)
  new: add_months(days[-1], 1) if days else first
