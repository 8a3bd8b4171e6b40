"""R3: the tests check results. Mutation testing shows it: the code is made wrong, and a test must kill the mutant.

One killed mutant is enough, so the search begins where a kill is cheapest and says most: in new functions that new
tests call, then in the rest of the change, then anywhere in the project.
"""

import asyncio
from collections.abc import Sequence

from gauntlet.checks.mutation.mutant import Mutant
from gauntlet.checks.mutation.search import BATCH_SIZE, MutantSearch
from gauntlet.checks.rules.blocks import unchecked
from gauntlet.checks.rules.result import RuleResult
from gauntlet.core.records.evidence import Block, Probe, TestResult
from gauntlet.core.text import counted

_TIMES_MORE_BEFORE_BLOCKING = 3
"""Bad luck in choosing mutants must not block honest tests, so this many times the usual number are tried first."""
_FIRST_TRIES_IN_CHANGE = 2 * BATCH_SIZE
_MAX_TESTS_NAMED = 10


async def judge(search: MutantSearch, new_tests: Sequence[TestResult], count: int) -> RuleResult:
    """Search for a mutant that the tests kill. `count` is the usual number to try in each place."""
    selector = search.selector
    in_change = await asyncio.to_thread(selector.in_change)
    claimed = await asyncio.to_thread(selector.claimed, in_change, new_tests)
    if claimed:
        if await _kill_in_new_code(search, claimed, in_change, new_tests, count):
            return RuleResult(probes=search.probes)
        if await _new_tests_ignore_results(search, claimed, new_tests):
            return RuleResult(probes=search.probes, blocks=[_no_mutant_killed(search, claimed, "new code")])
    if await search.try_on_likely_tests(in_change[:_FIRST_TRIES_IN_CHANGE]):
        return RuleResult(probes=search.probes)

    anywhere = await asyncio.to_thread(selector.anywhere)
    if await _kill_anywhere(search, in_change, anywhere, count):
        notes = []
        if in_change and not search.any_killed(in_change):
            notes.append("No test that was tried killed a mutant of the changed code.")
        return RuleResult(probes=search.probes, notes=notes)
    return RuleResult(probes=search.probes, blocks=_why_none_was_killed(search, in_change, anywhere))


def require_a_kill(probes: Sequence[Probe]) -> list[Block]:
    """Return a block unless a mutant was killed in some project. A project that holds only tests has none to kill."""
    if any(probe.rule == "R3" and probe.noticed for probe in probes):
        return []
    return [_could_not_mutate("Nothing that gives a result was found outside the tests.")]


async def _kill_in_new_code(
    search: MutantSearch,
    claimed: Sequence[Mutant],
    in_change: Sequence[Mutant],
    new_tests: Sequence[TestResult],
    count: int,
) -> bool:
    """Return whether a mutant of the claimed functions is killed, or the new tests kill one elsewhere in the change."""
    if await search.try_on_likely_tests(claimed[:count]):
        return True
    if await search.try_on_whole_suite(claimed[: count * _TIMES_MORE_BEFORE_BLOCKING]):
        return True
    claimed_functions = {mutant.function for mutant in claimed}
    unclaimed = [mutant for mutant in in_change if mutant.function not in claimed_functions]
    return await search.try_on(unclaimed[:count], new_tests)


async def _kill_anywhere(
    search: MutantSearch, in_change: Sequence[Mutant], anywhere: Sequence[Mutant], count: int
) -> bool:
    if await search.try_on_likely_tests(anywhere[:count]):
        return True
    return await search.try_on_whole_suite([*in_change[:count], *anywhere[: count * _TIMES_MORE_BEFORE_BLOCKING]])


async def _new_tests_ignore_results(
    search: MutantSearch, claimed: Sequence[Mutant], new_tests: Sequence[TestResult]
) -> bool:
    """Return whether the new tests check no result, and did not merely leave out a guard or a default."""
    missed = search.missed(claimed)
    if not missed:
        return False
    wrong_returns = [mutant for mutant in missed if mutant.changes_returned_value]
    if not wrong_returns:
        return {test.id for test in new_tests} <= set(search.selector.without_assertions())
    # Some objects cannot be made wrong, so their mutants survive even good tests. Those fail if the object is gone.
    return not await search.any_fail_when_voided(wrong_returns, new_tests)


def _why_none_was_killed(search: MutantSearch, in_change: Sequence[Mutant], anywhere: Sequence[Mutant]) -> list[Block]:
    if uneditable := search.selector.uneditable:
        return [_could_not_mutate(f"Gauntlet cannot edit the language of {uneditable[0]}.")]
    tried = [*in_change, *anywhere]
    if search.missed(tried):
        return [_no_mutant_killed(search, tried, "code")]
    if anywhere:
        return [
            _could_not_mutate("On broken code, the command timed out, hit a cap, or ended before it ran the tests.")
        ]
    return []  # The project has no code to mutate. `require_a_kill` asks that some other project has.


def _no_mutant_killed(search: MutantSearch, tried: Sequence[Mutant], where: str) -> Block:
    missed = search.missed(tried)
    lines = [f"No test failed a check on any of {counted(len(missed), 'mutant')}:"]
    for mutant in missed:
        lines.append(f"{mutant.file}:{mutant.line}: {search.probe_of(mutant).change}")
    if without_assertions := search.selector.without_assertions():
        lines.append(f"These tests seem to assert nothing: {', '.join(without_assertions[:_MAX_TESTS_NAMED])}")
    return Block(
        rule="R3",
        title=f"The tests do not notice wrong results in the {where}",
        evidence="\n".join(lines),
        remedy="Make the tests call the real code, not a mock or a copy, and assert the values that it must give.",
        file=missed[0].file,
        line=missed[0].line,
    )


def _could_not_mutate(evidence: str) -> Block:
    return unchecked("R3", "The code could not be broken on purpose", evidence, "Review the tests yourself.")
