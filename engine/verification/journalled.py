"""Static analyzers as a journalled step."""

from gauntlet.checks.scanners.analyzers import Analysis, analyze
from gauntlet.core.journal import Kind
from gauntlet.core.text import digest
from gauntlet.engine.run import Run

ANALYSIS = Kind("analysis", list[Analysis])


async def run_analyzers(run: Run, names: list[str], commit: str) -> list[Analysis]:
    async def work() -> list[Analysis]:
        with run.verifying("analyzers"):
            async with run.worktrees.open(commit) as worktree:
                return await analyze(names, worktree, await run.verifier.dependencies.equip(worktree))

    analyses = await run.journal.once(ANALYSIS, digest(commit, *names), work) if names else []
    for analysis in analyses:
        if analysis.problem:
            run.notice(f"The analyzer {analysis.analyzer} did not run: {analysis.problem}")
    return analyses
