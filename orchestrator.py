"""The build loop: plan, code, then verify, review and fix until all four gates pass one tree.

    plan -+-> code each task ---+-> verify --passes--> Tester | Security | QA --all pass--> success
          +-> acceptance tests -+    ^   | fails                  | any blocks
                                     |   v                        |
                                     +- fix <---------------------+

This is ordinary code. Every step that costs money or depends on the outside is journalled where it happens, so
resuming a run means running this again from the top.
"""

from gauntlet.agents.architect import Architect, RefactorArchitect
from gauntlet.agents.bug_fixer import BugFixer
from gauntlet.core.records.answers import Plan, Remedy, Task
from gauntlet.core.status import Paused
from gauntlet.core.text import counted
from gauntlet.engine.calls.caller import CallOptions
from gauntlet.engine.calls.roles import consult
from gauntlet.engine.commits import History, commit_message
from gauntlet.engine.review.hints import bind_trading_rules
from gauntlet.engine.run import Replan, Run, finish_all
from gauntlet.engine.state.entries import PLAN, Result
from gauntlet.engine.verification.baseline import check_baseline
from gauntlet.stages.acceptance import AcceptanceTests
from gauntlet.stages.best_tree import BestTree
from gauntlet.stages.coding import Coding
from gauntlet.stages.gates import Gates, Verdict
from gauntlet.stages.locks import Locks
from gauntlet.stages.steering import keep_user_edits

MAX_REPLANS = 2


async def build(run: Run) -> Result:
    return await Build(run).finish()


class Build:
    """A new project, or with a base commit a refactor."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.history = History(run, run.start.commit)
        self.locks = Locks(run)
        self.gates = Gates(run, self.history, self.locks)
        self.outcome = BestTree(run, self.gates)
        self.offers: tuple[Remedy, ...] = ("replan",)
        self.acceptance: AcceptanceTests | None = None
        self.built: list[Task] = []
        self.old_interface: str | None = None
        """The last commit made for an earlier plan's interface, until the coders have caught up with the new one."""
        self.dead_ends = 0

    async def finish(self) -> Result:
        if self.run.start.base:
            self.locks.start_from(*await check_baseline(self.run, probe=False))
        revise_because, replans = "", 0
        while True:
            try:
                plan = await self.plan(revise_because)
                await self.code(plan)
                return await self.converge()
            except Replan as replan:
                revise_because, replans = str(replan), replans + 1
                self.outcome.forget_best()
                self.offers = self.offers if replans < MAX_REPLANS else ()

    async def plan(self, revise_because: str) -> Plan:
        run, role = self.run, RefactorArchitect if self.run.start.base else Architect
        await self.take_user_input()
        while True:
            bind_trading_rules(run, self.history.head)
            reply = await consult(run, role(revise_because, tuple(task.id for task in self.built)), self.history.head)
            plan = run.situation.plan = run.journal.put(PLAN, reply.step.key, reply.answer)
            if not any(steering.note and steering.reopens for steering in run.inbox.waiting()):
                break
            await self.take_user_input()
            revise_because = "The user has read the plan and left a note."
        if run.plan_only and not run.inbox.is_retracing():
            raise Paused("The plan is ready to read.", 'Resume to build it, or steer it with --note "TEXT".')
        await self.take_user_input()
        bind_trading_rules(run, self.history.head)
        await self.locks.supersede(plan, role.role, self.history.head)
        return plan

    async def code(self, plan: Plan) -> None:
        """The coders and the acceptance tester work at the same time, and neither sees the other's files."""
        if self.acceptance and self.acceptance.plan.interface != plan.interface:
            await self.acceptance.withdraw()
            self.old_interface = self.old_interface or self.history.head
        coding = Coding(self.run, self.history, self.locks, self.offers)
        acceptance = self.acceptance = AcceptanceTests(self.run, self.history, self.locks, plan)
        try:
            await finish_all(
                coding.code([task for task in plan.in_order() if task not in self.built]),
                acceptance.write(self.offers),
            )
        finally:
            self.built += coding.built
        self.outcome.change_is_shown = await acceptance.lock_in()
        if self.old_interface:
            await self.locks.earlier_tests.accept_new_interface(self.old_interface, self.history.head)
            self.old_interface = None

    async def converge(self) -> Result:
        inbox, cap = self.run.inbox, self.run.settings.max_iterations
        while True:
            await self.take_user_input()
            verdict = await self.gates.judge(self.offers)
            self.outcome.consider(verdict)
            if inbox.waiting():
                continue
            if verdict.passed:
                return self.outcome.success(verdict)
            if self.dead_ends > 1 and not inbox.is_retracing():
                return self.outcome.failure(verdict, "The fixes stopped making progress.", "--note", "YOUR ADVICE")
            if self.gates.iterations >= cap and not inbox.is_retracing():
                used = counted(self.gates.iterations, "iteration")
                return self.outcome.failure(verdict, f"Not clean after {used}.", "--max-iterations", str(cap + 3))
            inbox.pass_checkpoint()
            await self.fix(verdict)

    async def fix(self, verdict: Verdict) -> None:
        """Everything that blocks goes to one fixer. After a dead end, to a stronger one."""
        locks, before, blocks = self.locks, self.history.head, verdict.verification.fixable
        fixer = BugFixer(
            blocks=blocks,
            cases=verdict.cases,
            locked=sorted(locks.files),
            waivers=list(locks.waivers),
            told=list(locks.told),
            stuck=self.dead_ends > 0,
        )
        reply = await consult(self.run, fixer, before, CallOptions(escalated=fixer.stuck), self.offers)
        locks.told.clear()
        after, undone = await locks.settle(reply, before, spare=locks.named_by_lint(blocks))
        message = commit_message(reply.answer)
        await self.history.advance(self.run.store.tree_of(after), message)
        addressed = [f"{b.rule}: {b.title}" for b in blocks] + [f"{c.id}: {c.finding.title}" for c in verdict.cases]
        self.history.record(
            reply, before, after, message, label=str(self.gates.iterations), undone=undone, addressed=addressed
        )
        self.dead_ends += self.gates.has_judged_head()
        self.outcome.lessons += reply.answer.lessons[:3]

    async def take_user_input(self) -> None:
        epoch = self.run.inbox.epoch
        for steering in self.run.inbox.take():
            self.dead_ends = 0
            if steering.edits or steering.reopens:
                self.outcome.forget_best()
            if steering.edits:
                await keep_user_edits(self.run, self.history, self.locks, *steering.edits)
        if self.history.secrets and epoch != self.run.inbox.epoch:
            await self.history.advance(self.run.store.tree_of(self.history.head), "")  # One may now be allowed.
