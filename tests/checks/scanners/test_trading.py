"""When the trading rules apply, and the hints that Security gets."""

import re

import pytest

from gauntlet.checks.scanners.trading import MAX_HINTS_OF_A_KIND, code_concerns_money, concerns_money, trading_hints
from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.repo.store import Store

from support import git, repository

# A line that must get a hint says so: `hint N` names the rule.
CARELESS_PYTHON = """\
API_KEY = "not-a-real-one"  # hint 1
client = connect(password="not-a-real-one")  # hint 1
def total(unit_price: float, count):  # hint 2
    fee = 0.25  # hint 2
    tip = Decimal(0.1)  # hint 2
    return unit_price * 1.2  # hint 2
def place_order(symbol, row):  # hint 3, hint 4, hint 6
    try:
        check_limits(symbol)
    except Exception:  # hint 5
        pass
    broker.send(symbol, float(row["price"]))  # hint 2
"""
CARELESS_SCRIPT = """\
const apiKey = "not-a-real-one"; // hint 1
const options = { password: "not-a-real-one" }; // hint 1
const submitOrder = async (row) => { // hint 3, hint 4, hint 6
  const price = parseFloat(row.text); // hint 2
  try {
    await checkRisk(row);
  } catch (error) { // hint 5
    console.log(error);
  }
  return send(row.amount * 1.2); // hint 2
};
"""
CAREFUL_PYTHON = """\
API_KEY = os.environ["BROKER_API_KEY"]
feed_timeout = 2.5
def place_order(client_order_id, price: Decimal, paper=True):
    fee = price * Decimal("0.001")
    try:
        check_limits(price)
    except LimitError:
        audit("refused")
        raise
def read_colours(path):
    try:
        return sorted(load(path))
    except OSError:
        return []
"""
CAREFUL_SCRIPT = """\
const apiKey = process.env.BROKER_API_KEY;
const feedTimeout = 2.5;
function placeOrder(idempotencyKey, priceCents, paper = true) {
  try { checkRisk(priceCents * 2n); } catch (error) { audit("refused"); throw error; }
}
"""


@pytest.fixture
def stored(tmp_path):
    """Commits files, and gives the store and the commit."""

    def store(files, subfolder="."):
        repo = repository(tmp_path / "repo", files)
        return Store(tmp_path / "store.git", Checkout.find(repo / subfolder)), git(repo, "rev-parse", "HEAD")

    return store


@pytest.mark.parametrize(
    "text",
    [
        "A paper TRADING bot",
        "Users place an\r\norder and get a receipt",
        "Place stock orders with a broker",
        "Placing a new food order",
        "Cancel the user's open orders",
        "Buy and sell shares",
        "Support limit orders",
        "Split a restaurant bill among friends",
        "Issue refunds",
        "Convert between currencies",
        "Show each account balance",
        "Backtest a momentum strategy",
        "A ledger of debits and credits",
        "Build a crypto wallet",
        "Charge customers each month",
    ],
)
def test_money_and_orders_are_recognised(text):
    assert concerns_money(text)


@pytest.mark.parametrize(
    "text",
    [
        "Cache results in order to save time",
        "Keep the sort order stable, and list tasks in order",
        "Place the items in order, send them out of order, and submit the sort order",
        "Execute the steps in reverse order, and place each file by order of size",
        "Explain the trade-off, trading off memory at the price of speed",
        "Execute trade-offs in the fill order of the grid",
        "Fix concurrency in the message broker and the load balancer, then git checkout main",
        "Balance the tree, exchange keys, and print $1 at the expense of speed",
    ],
)
def test_other_meanings_of_the_same_words_are_not_taken_for_money(text):
    assert not concerns_money(text)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a.py": "def place_order(): ..."}, True),
        ({"a.ts": "export class InvoiceStore {}"}, True),
        ({"a.go": "func (b *Broker) SubmitOrder() {}"}, True),
        ({"a.js": "const ccxt = require('ccxt');"}, True),
        ({"a.py": "def sort_order(): ...  # Saves money.\ndef place(): ...\ndef order(): ..."}, False),
        ({"a.py": "def other(): ...\n" * 500 + "def price(): ...\n"}, False),
        ({"a.py": "def other(): ...\n" * 500 + "def price(): ...\n" * 5}, True),
        ({"tests/test_a.py": "def test_refund(): ...", "README.md": "class Payment"}, False),
    ],
)
def test_code_is_judged_by_what_it_defines_and_imports(stored, files, expected):
    assert code_concerns_money(*stored(files)) is expected


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("bøt.py", CARELESS_PYTHON),
        ("bot.js", CARELESS_SCRIPT),
        ("bot.ts", CARELESS_SCRIPT),
        ("bot.tsx", CARELESS_SCRIPT),
    ],
    ids=["py", "js", "ts", "tsx"],
)
def test_each_breach_gets_a_hint_at_its_line_that_quotes_no_code(stored, name, source):
    expected = set()
    for number, line in enumerate(source.splitlines(), 1):
        expected.update(f"{name}:{number}: rule {rule}" for rule in re.findall(r"hint (\d)", line))

    hints = trading_hints(*stored({name: "\ufeff" + source.replace("\n", "\r\n")}))

    assert {hint.rpartition(":")[0] for hint in hints} == expected
    assert "not-a-real-one" not in str(hints)


@pytest.mark.parametrize("files", [{"bot.py": CAREFUL_PYTHON}, {"bot.ts": CAREFUL_SCRIPT}, {"a.py": b"def (\xff"}])
def test_careful_or_unreadable_code_gets_no_hint(stored, files):
    assert trading_hints(*stored(files)) == []


def test_a_flood_of_one_kind_is_counted_and_hides_no_other(stored):
    hints = trading_hints(*stored({"a.py": "price = 1.5\n" * 500, "z.py": "def buy(): audit(paper)\n"}))
    assert len(hints) == MAX_HINTS_OF_A_KIND + 1
    assert hints[-2].endswith("(and 490 more like it)")
    assert hints[-1].startswith("z.py:1: rule 3")


def test_a_project_in_a_subfolder_is_judged_alone(stored):
    store, commit = stored({"shop/a.py": CARELESS_PYTHON, "examples/notes/b.py": "cost = 0.5\n"}, "examples/notes")
    assert not code_concerns_money(store, commit)
    assert [hint.split(": ")[0] for hint in trading_hints(store, commit)] == ["examples/notes/b.py:1"]
