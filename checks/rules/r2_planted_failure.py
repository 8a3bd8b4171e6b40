"""R2: the test command can report a failure."""

import asyncio
import random
from collections import defaultdict
from collections.abc import Collection, Sequence

from gauntlet.checks.ecosystems.base import Selection
from gauntlet.checks.mutation.planting import plant
from gauntlet.checks.rules.blocks import Probed, block_on, last_lines
from gauntlet.checks.rules.r1_tests_pass import hides_failure
from gauntlet.checks.runner import RunWithEdits
from gauntlet.core.records.evidence import Probe, TestResult
from gauntlet.core.repo.tree import Tree


def _planted_files(
    tree: Tree, passed: Sequence[TestResult], suspects: Collection[str]
) -> tuple[dict[str, str], list[TestResult]]:
    by_file: dict[str, list[TestResult]] = defaultdict(list)
    for test in random.Random(tree.id).sample(passed, len(passed)):
        by_file[test.file].append(test)
    edits, planted = dict[str, str](), list[TestResult]()
    for path, tests in by_file.items():
        chosen = [test for test in tests if test.id in suspects]
        if len(planted) < 2 and path in tree:
            findable = plant(path, tree.text(path), tests)[1]
            chosen += [test for test in findable if test.id not in suspects][:2]
        if chosen:
            text, found = plant(path, tree.text(path), chosen)
            edits |= {path: text} if found else {}
            planted += found
    return edits, planted


async def _plant(
    run_with_edits: RunWithEdits, tree: Tree, passed: Sequence[TestResult], suspects: Collection[str]
) -> Probed:
    edits, planted = await asyncio.to_thread(_planted_files, tree, passed, suspects)
    if not planted:
        return Probed()
    outcome = await run_with_edits(edits, Selection.of(planted))
    results = {test.id: test for test in outcome.tests}
    reported = [test for test in planted if test.id in results and results[test.id].failing]
    hidden = [test for test in planted if test.id in results and results[test.id].outcome == "passed"]
    hidden = [test for test in hidden if test.id in suspects or not reported]
    if not (reported or hidden) or outcome.last.exit_code is None:
        return Probed(notes=[last_lines(outcome.last.output, 20)])
    evidence = "A failure was planted on its first line, and it was still reported as passed."
    remedy = "Remove the hook, decorator or wrapper that skips its body or hides its failure."
    blocks = [block_on("R2", test, "cannot fail", evidence, remedy) for test in hidden[:10]]
    if reported and outcome.last.exit_code == 0:
        blocks.append(hides_failure(outcome.last, f"a failure planted in {reported[0].id} was raised"))
    first = (hidden or reported)[0]
    change = f"planted a failure in {first.id}" + f" and {len(planted) - 1} more" * (len(planted) > 1)
    noticed_by = "" if blocks else outcome.last.command
    shown = Probe(rule="R2", file=first.file, line=first.line, change=change, noticed=not blocks, noticed_by=noticed_by)
    return Probed(probes=[shown], blocks=blocks)
