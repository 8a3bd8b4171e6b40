"""Static analyzers as a journalled step."""

from gauntlet.checks.scanners.analyzers import Analysis, analyze
from gauntlet.core.journal import Kind
from gauntlet.engine.run import Run
from gauntlet.engine.state import keys

ANALYSIS = Kind("analysis", list[Analysis])


async def run_analyzers(run: Run, names: list[str], commit: str) -> list[Analysis]:
    async def work() -> list[Analysis]:
        with run.verifying("analyzers"):
            async with run.worktrees.open(commit) as worktree:
                return await analyze(names, worktree, await run.verifier.dependencies.equip(worktree))

    analyses = await run.journal.once(ANALYSIS, keys.analysis(commit, names), work) if names else []
    for analysis in analyses:
        if analysis.problem:
            run.notice(f"The analyzer {analysis.analyzer} did not run: {analysis.problem}")
    return analyses
