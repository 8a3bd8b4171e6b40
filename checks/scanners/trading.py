"""When the trading rules apply, and where Security should look first."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from gauntlet.core.files import read_mapping
from gauntlet.core.paths import SHIPPED
from gauntlet.core.repo.path_kinds import is_own_code
from gauntlet.core.repo.store import LINK_MODE, SUBMODULE_MODE, Store
from gauntlet.core.text import one_line

MAX_LEADS_OF_A_KIND = 10
_MAX_FILE_BYTES = 300_000
_BATCH = 200
# A helper that prints a price does not make a large program a financial one.
_ENOUGH_NAMES, _ENOUGH_SHARE = 5, 0.02
_PARSED = {".py": "python", ".tsx": "tsx"}
_PARSED |= dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "javascript")
_PARSED |= dict.fromkeys((".ts", ".mts", ".cts"), "typescript")
_SOURCE = {*_PARSED, ".go", ".rs", ".java", ".kt", ".cs", ".rb", ".php"}

# "Order", "trade", "balance", "broker" and "exchange" all have other meanings, so they count only in a phrase.
_MONEY = re.compile(
    r"""(?ix)\b(?: money | monetary | fintech | payments? | payouts? | payroll | refunds? | invoic(?:e|es|ing) | billing
    | (?:crypto)?currenc(?:y|ies) | bitcoin | forex | brokerage | banking | mortgages? | loan\ (?:re)?pay\w*
    | expenses | expense\ (?:track|report|split)\w* | dollars | euros | cents | usd | eur | pnl | paypal | sales\ tax
    | (?<!at\ the\ )prices? | pricing | traders? | trading(?![ -](?:off|cards?))
    | trades?\ (?:stocks|shares|options|futures|crypto) | (?:execute|place)s?\ (?:an?\ )?trades?(?![ -]offs?)
    | (?:plac(?:e|es|ed|ing)|submit(?:s|ted|ting)?|cancel(?:s|l?ed|l?ing)?|fills?|execut(?:e|es|ing)|sends?|routes?)
      \ (?:(?!(?:in|into|by|out|sort|sorted|same)\ )[\w'-]+\ ){0,3}orders?(?!\ (?:of|in\ which))
    | (?:limit|market|stop|buy|sell|stock|crypto|purchase|customer)[ -]orders? | order[ -]?(?:book|total)s?
    | stop[ -]loss | (?:buy|sell)(?:s|ing)?\ (?:stocks?|shares)
    | stock\ (?:market|exchange|portfolio) | (?:interest|exchange|tax)\ rates? | compound\ interest | shopping\ cart
    | bank\ (?:account|transfer|statement)s? | account\ balances? | (?:credit|debit)\ cards?
    | split\w{0,4}\ (?:\w+\ ){0,2}bills? | (?:transfer|withdraw|deposit)s?\ funds | backtest\w* | debits? | income
    | crypto\ wallets? | charg(?:e|es|ing)\ (?:the\ )?(?:customer|card)s? )\b"""
)
_DEFINED = re.compile(r"\b(?:def|class|function|func|fn|struct|interface)\s+(?:\([^()\n]{0,80}\)\s*)?(\w+)")
_MONEY_LIBRARY = re.compile(
    r"""\b(?:import|from|require\()\s*["']?@?(?:ccxt|alpaca|ib_insync|ib_async|ibapi|binance|stripe|braintree|plaid)"""
)


def concerns_money(text: str) -> bool:
    return bool(_MONEY.search(" ".join(text.split())))


def code_concerns_money(store: Store, commit: str) -> bool:
    """Judged by what the code imports and defines. Comments and strings mention money for too many other reasons."""
    defined = about_money = 0
    for _, source in _sources(store, commit):
        names = _DEFINED.findall(source)
        defined += len(names)
        about_money += sum(concerns_money(re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", name)) for name in names)
        if about_money >= _ENOUGH_NAMES or _MONEY_LIBRARY.search(source):
            return True
    return about_money > defined * _ENOUGH_SHARE


def trading_leads(store: Store, commit: str) -> list[str]:
    """Each is "file:line: what to check". None quotes the code, which may hold a secret."""
    from ast_grep_py import SgRoot

    rules = read_mapping(SHIPPED / "checks/data/trading_leads.yaml", "rule file")
    places: dict[str, list[str]] = {lead["says"]: [] for lead in rules["leads"]}
    missing, first_order = rules["missing"], ""
    for path, source in _sources(store, commit):
        missing = [each for each in missing if not re.search(each["words"], source)]
        if not (language := _PARSED.get(PurePosixPath(path).suffix)):
            continue
        root, family = SgRoot(source, language).root(), "python" if language == "python" else "script"
        for lead in rules["leads"]:
            lines = {node.range().start.line + 1 for node in root.find_all({"rule": lead[family]})}
            places[lead["says"]] += [f"{one_line(path)}:{line}" for line in sorted(lines)]
        if not first_order and (order := root.find({"rule": rules["orders"][family]})):
            first_order = f"{one_line(path)}:{order.range().start.line + 1}"
    places |= {each["says"]: [first_order] for each in missing if first_order}
    leads = []
    for says, found in sorted(places.items()):
        leads += [f"{place}: {says}" for place in found[:MAX_LEADS_OF_A_KIND]]
        if len(found) > MAX_LEADS_OF_A_KIND:
            leads[-1] += f" (and {len(found) - MAX_LEADS_OF_A_KIND:,} more like it)"
    return leads


def _sources(store: Store, commit: str) -> Iterator[tuple[str, str]]:
    project = store.checkout.subfolder
    files = [
        (path, entry.id)
        for path, entry in store.entries(commit).items()
        if entry.mode not in (LINK_MODE, SUBMODULE_MODE)
        and (file := PurePosixPath(path)).suffix in _SOURCE
        and file.is_relative_to(project)
        and is_own_code(str(file.relative_to(project)))
    ]
    for start in range(0, len(files), _BATCH):
        paths, ids = zip(*files[start : start + _BATCH], strict=True)
        for path, blob in zip(paths, store.read_many(ids), strict=True):
            if len(blob) <= _MAX_FILE_BYTES:
                yield path, blob.decode("utf-8-sig", "replace")
