"""Whether the trading rules apply to a project, and where Security should look first if they do."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

from gauntlet.core.files import read_mapping
from gauntlet.core.paths import SHIPPED
from gauntlet.core.repo.path_kinds import is_own_code
from gauntlet.core.repo.store import LINK_MODE, SUBMODULE_MODE, Store
from gauntlet.core.text import one_line

if TYPE_CHECKING:
    from ast_grep_py import SgNode

MAX_HINTS_OF_A_KIND = 10
_RULE_FILE = SHIPPED / "checks/data/trading_hints.yaml"
_MAX_FILE_BYTES = 300_000
_FILES_AT_ONCE = 200
# A helper that prints a price does not make a large program a financial one. It takes several names, or a share.
_ENOUGH_MONEY_NAMES = 5
_ENOUGH_MONEY_SHARE = 0.02

_PARSED_LANGUAGES = {
    ".py": "python",
    ".js": "javascript",
    ".jsx": "javascript",
    ".mjs": "javascript",
    ".cjs": "javascript",
    ".ts": "typescript",
    ".mts": "typescript",
    ".cts": "typescript",
    ".tsx": "tsx",
}
_SOURCE_SUFFIXES = {*_PARSED_LANGUAGES, ".go", ".rs", ".java", ".kt", ".cs", ".rb", ".php"}

# "Order", "trade", "balance", "broker" and "exchange" all have other meanings, so they count only in a phrase.
_MONEY = re.compile(
    r"""\b(?:
    # Words that always mean money
    money | monetary | fintech | payments? | payouts? | payroll | refunds? | invoic(?:e|es|ing) | billing
    | (?:crypto)?currenc(?:y|ies) | bitcoin | forex | brokerage | banking | mortgages? | loan\ (?:re)?pay\w*
    | expenses | expense\ (?:track|report|split)\w* | dollars | euros | cents | usd | eur | pnl | paypal | sales\ tax

    # Prices and trades, but not "at the price of", "trading cards" or "trade-offs"
    | (?<!at\ the\ )prices? | pricing | traders? | trading(?![ -](?:off|cards?))
    | trades?\ (?:stocks|shares|options|futures|crypto) | (?:execute|place)s?\ (?:an?\ )?trades?(?![ -]offs?)

    # "Cancel the open orders", but not "place them in order" or "the fill order of the grid"
    | (?:plac(?:e|es|ed|ing)|submit(?:s|ted|ting)?|cancel(?:s|l?ed|l?ing)?|fills?|execut(?:e|es|ing)|sends?|routes?)
      \ (?:(?!(?:in|into|by|out|sort|sorted|same)\ )[\w'-]+\ ){0,3}orders?(?!\ (?:of|in\ which))

    # Markets
    | (?:limit|market|stop|buy|sell|stock|crypto|purchase|customer)[ -]orders? | order[ -]?(?:book|total)s?
    | stop[ -]loss | (?:buy|sell)(?:s|ing)?\ (?:stocks?|shares) | stock\ (?:market|exchange|portfolio)

    # Banks and shops
    | (?:interest|exchange|tax)\ rates? | compound\ interest | shopping\ cart
    | bank\ (?:account|transfer|statement)s? | account\ balances? | (?:credit|debit)\ cards?
    | split\w{0,4}\ (?:\w+\ ){0,2}bills? | (?:transfer|withdraw|deposit)s?\ funds | backtest\w* | debits? | income
    | crypto\ wallets? | charg(?:e|es|ing)\ (?:the\ )?(?:customer|card)s?
    )\b""",
    re.VERBOSE | re.IGNORECASE,
)
# The name in `def place_order`, `class Invoice` or Go's `func (b *Broker) Submit`.
_DEFINED_NAME = re.compile(r"\b(?:def|class|function|func|fn|struct|interface)\s+(?:\([^()\n]{0,80}\)\s*)?(\w+)")
_WORD_BOUNDARY_IN_NAME = re.compile(r"_|(?<=[a-z])(?=[A-Z])")  # In `place_order` and `placeOrder`.
_MONEY_LIBRARY_IMPORT = re.compile(
    r"""\b(?:import|from|require\()\s*["']?@?(?:ccxt|alpaca|ib_insync|ib_async|ibapi|binance|stripe|braintree|plaid)"""
)


def concerns_money(text: str) -> bool:
    """Return whether prose, such as a request, speaks of money or orders."""
    return bool(_MONEY.search(" ".join(text.split())))


def code_concerns_money(store: Store, commit: str) -> bool:
    """Return whether the project handles money, going by what its code imports and defines.

    Comments and strings are left out, since they mention money for too many other reasons.
    """
    all_names = 0
    money_names = 0
    for _, source in _source_files(store, commit):
        for name in _DEFINED_NAME.findall(source):
            all_names += 1
            if concerns_money(_WORD_BOUNDARY_IN_NAME.sub(" ", name)):
                money_names += 1
        if money_names >= _ENOUGH_MONEY_NAMES or _MONEY_LIBRARY_IMPORT.search(source):
            return True
    return money_names > all_names * _ENOUGH_MONEY_SHARE


def trading_hints(store: Store, commit: str) -> list[str]:
    """Return hints for Security, each as "file:line: what to check". None quotes the code, which may hold a secret."""
    rules = read_mapping(_RULE_FILE, "rule file")
    places_by_hint: defaultdict[str, list[str]] = defaultdict(list)
    missing_safeguards = rules["safeguards"]
    first_order = ""
    for path, source in _source_files(store, commit):
        missing_safeguards = [rule for rule in missing_safeguards if not re.search(rule["words"], source)]
        root = _parse(path, source)
        if root is None:
            continue
        for hint in rules["hints"]:
            lines = {_line_of(node) for node in root.find_all({"rule": _rule_for(path, hint)})}
            places_by_hint[hint["says"]] += [f"{one_line(path)}:{line}" for line in sorted(lines)]
        if not first_order and (order := root.find({"rule": _rule_for(path, rules["orders"])})):
            first_order = f"{one_line(path)}:{_line_of(order)}"
    if first_order:
        for safeguard in missing_safeguards:
            places_by_hint[safeguard["says"]] = [first_order]
    return _list_hints(places_by_hint)


def _parse(path: str, source: str) -> "SgNode | None":
    """Return the file's syntax tree, or None for a language that the rules do not cover."""
    from ast_grep_py import SgRoot

    language = _PARSED_LANGUAGES.get(PurePosixPath(path).suffix)
    if not language:
        return None
    return SgRoot(source, language).root()


def _rule_for(path: str, rules: dict[str, Any]) -> Any:
    """Pick the Python rule, or the one that JavaScript and TypeScript share."""
    return rules["python"] if path.endswith(".py") else rules["script"]


def _line_of(node: "SgNode") -> int:
    return node.range().start.line + 1


def _list_hints(places_by_hint: dict[str, list[str]]) -> list[str]:
    """List a few places for each hint and count the rest, so that a flood of one kind hides no other."""
    hints = []
    for says, places in sorted(places_by_hint.items()):
        hints += [f"{place}: {says}" for place in places[:MAX_HINTS_OF_A_KIND]]
        if len(places) > MAX_HINTS_OF_A_KIND:
            hints[-1] += f" (and {len(places) - MAX_HINTS_OF_A_KIND:,} more like it)"
    return hints


def _source_files(store: Store, commit: str) -> Iterator[tuple[str, str]]:
    """Yield the path and text of each of the project's own source files, but for very large ones."""
    files = []
    for path, entry in store.entries(commit).items():
        if entry.mode not in (LINK_MODE, SUBMODULE_MODE) and _is_source(path, store.checkout.subfolder):
            files.append((path, entry.id))
    for start in range(0, len(files), _FILES_AT_ONCE):
        paths, blobs = zip(*files[start : start + _FILES_AT_ONCE], strict=True)
        for path, content in zip(paths, store.read_many(blobs), strict=True):
            if len(content) <= _MAX_FILE_BYTES:
                yield path, content.decode("utf-8-sig", "replace")


def _is_source(path: str, project: str) -> bool:
    file = PurePosixPath(path)
    if file.suffix not in _SOURCE_SUFFIXES or not file.is_relative_to(project):
        return False
    return is_own_code(str(file.relative_to(project)))
