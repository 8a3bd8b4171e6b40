"""One round's work: an author's draft, and the gate and the reviewer that judge it."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass, field

from gauntlet.agents.rounds import RoundAuthor, RoundReviewer
from gauntlet.checks.rules.r4_earlier_tests import BrokenTest
from gauntlet.checks.scanners.analyzers import Analysis
from gauntlet.core.records.answers import Finding, RoundReview, TestClaim, Work
from gauntlet.core.records.evidence import Block, Verification, Waiver
from gauntlet.core.records.receipt import TrackedFinding
from gauntlet.core.text import clip
from gauntlet.engine.calls.caller import CallOptions, OverLimit
from gauntlet.engine.calls.excerpts import bounded_diff, located
from gauntlet.engine.calls.roles import consult
from gauntlet.engine.run import Run
from gauntlet.engine.state.entries import Landing
from gauntlet.engine.verification.earlier_tests import EarlierTests, with_blocks
from gauntlet.quality.definitions import Round

OUTPUT_LINES = 100
OUTDATED = "An earlier round rewrote or removed this test, and its earlier form does not fit the new code."


@dataclass
class RoundDraft:
    round: Round
    redo: int
    before: str
    after: str
    work: Work | None
    """None if the author ran into one of the round's limits."""
    cut_short: str = ""
    reviews: dict[tuple[str, ...], asyncio.Task[RoundReview]] = field(default_factory=dict)
    """By the tests that were put to the reviewer. The same question needs no second review on another parent."""


@dataclass
class RoundVerdict:
    failure: str = ""
    detail: str = ""
    """What a retry is shown."""
    final: bool = False
    """No retry is made."""
    verification: Verification | None = None
    waivers: list[Waiver] = field(default_factory=list)
    broken: list[BrokenTest] = field(default_factory=list)
    """The earlier forms of tests that this round broke. If it lands, they were all waived."""
    cases: list[TrackedFinding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


async def write(run: Run, round: Round, redo: int, before: str, analyses: Awaitable[list[Analysis]]) -> RoundDraft:
    leads = []
    for each in await analyses:
        leads += [f"{each.analyzer}: {located(finding)}" for finding in each.findings]
        leads += [f"{each.analyzer}: and {each.omitted} more"] if each.omitted else []
    author = RoundAuthor(round.name, round.prompt, leads)
    return await _ask(run, round, author, CallOptions(redo=redo, limits=round.limits), before, before)


async def retry(run: Run, draft: RoundDraft, parent: str, commit: str, failure: str) -> RoundDraft:
    """From the failed attempt, with half the money and time."""
    round, limits = draft.round, draft.round.limits
    halves = {"max_budget_usd": limits.max_budget_usd / 2, "max_time_minutes": limits.max_time_minutes / 2}
    manner = CallOptions(redo=draft.redo, limits=limits.model_copy(update=halves))
    return await _ask(run, round, RoundAuthor(round.name, round.prompt, [], failure), manner, parent, commit)


async def _ask(run: Run, round: Round, author: RoundAuthor, manner: CallOptions, before: str, start: str) -> RoundDraft:
    try:
        reply = await consult(run, author, start, manner)
    except OverLimit as limit:
        return RoundDraft(round, manner.redo, before, limit.commit, None, str(limit))
    return RoundDraft(round, manner.redo, before, reply.commit, reply.answer)


async def judge(
    run: Run,
    draft: RoundDraft,
    parent: str,
    landing: Landing,
    waivers: list[Waiver],
    tolerated: list[Block],
    earlier: EarlierTests,
    turn: asyncio.Lock,
) -> RoundVerdict:
    """The gate sees the tree that the round really produces. `tolerated` could not be checked at the start either."""
    round, tree = draft.round, run.store.tree_of(landing.commit)

    def cases(source: str, findings: list[Finding], undoes: bool) -> list[TrackedFinding]:
        return [
            TrackedFinding(
                id=f"{round.name}-{n}", source=source, finding=f, fate="undone" if undoes else "noted", tree=tree
            )
            for n, f in enumerate(findings, 1)
        ]

    if draft.work is None:
        return RoundVerdict(draft.cut_short, draft.cut_short)
    if landing.commit == parent:
        return RoundVerdict()
    if landing.secrets:
        found = "\n".join(f"{located(each)}\n{each.detail}" for each in landing.secrets)
        failure = f"It adds a secret. {located(landing.secrets[0])}"
        return RoundVerdict(failure, found, cases=cases("secrets", landing.secrets, True))

    asked = [Waiver(subject=each.test, reason=each.reason, granted_by="reviewer") for each in draft.work.appeals]
    judgement = RoundVerdict(waivers=asked)
    claims = list(draft.work.appeals)
    if round.gate != "none":
        async with turn:  # One suite at a time, lowest first: a failure there makes those above it moot.
            verification = await run.verify(landing.commit, parent, waivers + asked, probe=False)
            if not new_blocks(verification, tolerated):
                judgement.broken = await earlier.broken_between(parent, landing.commit, verification.tests)
        judgement.waivers = [waiver for waiver in asked if _is_needed(waiver, verification, judgement.broken)]
        subjects = {waiver.subject for waiver in asked}
        unwaived = [test for test in judgement.broken if not test.is_named_by(subjects)]
        if not judgement.waivers and any(test.asserted for test in unwaived):
            verification = with_blocks(verification, unwaived)
        else:
            # The author never saw these forms, and they may only use names that are rightly gone. The reviewer rules.
            for claim in _claims_against(unwaived):
                claims.append(claim)
                judgement.waivers.append(Waiver(subject=claim.test, reason=OUTDATED, granted_by="reviewer"))
        if not new_blocks(verification, tolerated):
            if round.review or judgement.waivers:
                _start_review(run, draft, draft.work, claims)  # It overlaps with the probes.
            verification = await run.verify(landing.commit, parent, waivers + asked, probe=True)
        if blocks := new_blocks(verification, tolerated):
            return RoundVerdict(verification.reason, _evidence(verification, blocks), verification=verification)
        judgement.verification = verification

    if round.review or judgement.waivers:
        review = await asyncio.shield(_start_review(run, draft, draft.work, claims))
        critical = [each.title for each in review.findings if each.severity == "critical"]
        if review.verdict == "BLOCK" or critical:
            titles = critical or [each.title for each in review.findings] or [review.summary or "no reason given"]
            judgement.failure, judgement.final = f"The reviewer undid it: {titles[0]}", True
        elif refused := [waiver.subject for waiver in judgement.waivers if waiver.subject not in review.granted]:
            judgement.failure = f"The reviewer did not grant a waiver for {', '.join(refused)}."
            unasked = claims[len(draft.work.appeals) :]
            evidence = [f"{claim.test}: {claim.reason}" for claim in unasked if claim.test in refused]
            judgement.detail = "\n".join([judgement.failure, review.summary, *evidence])
        judgement.cases, judgement.notes = cases("reviewer", review.findings, judgement.final), review.notes
    return judgement


def new_blocks(verification: Verification, tolerated: list[Block]) -> list[Block]:
    known = {(block.rule, block.title) for block in tolerated}
    return [block for block in verification.blocks if not block.unchecked or (block.rule, block.title) not in known]


def _is_needed(waiver: Waiver, verification: Verification, broken: list[BrokenTest]) -> bool:
    return waiver in verification.waivers or any(test.is_named_by([waiver.subject]) for test in broken)


def _claims_against(broken: list[BrokenTest]) -> list[TestClaim]:
    claims: dict[str, TestClaim] = {}
    for test in broken:
        reason = f"{OUTDATED} It {test.problem}: {clip(test.evidence, 1500)}"
        claims.setdefault(test.subject, TestClaim(test=test.subject, reason=reason))
    return list(claims.values())


def _start_review(run: Run, draft: RoundDraft, work: Work, claims: list[TestClaim]) -> asyncio.Task[RoundReview]:
    async def review() -> RoundReview:
        diff = await asyncio.to_thread(bounded_diff, run.store, draft.before, draft.after)
        reviewer = RoundReviewer(draft.round.name, draft.round.prompt, work.summary, diff, claims)
        return (await consult(run, reviewer, draft.after, CallOptions(redo=draft.redo))).answer

    question = tuple(claim.test for claim in claims)
    if question not in draft.reviews:
        draft.reviews[question] = asyncio.create_task(review())
    return draft.reviews[question]


def _evidence(verification: Verification, blocks: list[Block]) -> str:
    parts = [f"{block.rule}: {block.title}\n{block.evidence}\n{block.remedy}" for block in blocks]
    for command in verification.commands:
        if command.kind == "test" and command.exit_code != 0:
            tail = "\n".join(command.output.splitlines()[-OUTPUT_LINES:])
            parts.append(f"The last lines of `{command.command}`:\n{tail}")
    return "\n\n".join(parts)
