"""One process's turn at a run: begin or resume it, run its loop, publish and deliver, and always leave a receipt."""

import asyncio
import contextlib
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gauntlet.checks.scanners.secrets import MARK
from gauntlet.core.journal import Journal
from gauntlet.core.lessons import Lessons
from gauntlet.core.records.receipt import Mode, Receipt
from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.repo.git import git_version
from gauntlet.core.repo.standards import read_standards
from gauntlet.core.repo.store import Store
from gauntlet.core.repo.worktrees import carried_names
from gauntlet.core.settings import Role, Settings
from gauntlet.core.status import GauntletError, Paused, Status, Stop
from gauntlet.core.text import dollars
from gauntlet.engine.learning import learn
from gauntlet.engine.options import Options, choose_settings, with_sandbox
from gauntlet.engine.run import Run
from gauntlet.engine.session.outputs import Outputs, check_push, push
from gauntlet.engine.state import entries
from gauntlet.engine.state.entries import End, Inheritance, Result, Session, Start, Steering
from gauntlet.engine.state.folders import RunFolder
from gauntlet.engine.state.plan_only import await_plan
from gauntlet.engine.state.to_receipt import resume_command
from gauntlet.engine.steering import open_question
from gauntlet.engine.user_repo.artifact_files import ArtifactFiles
from gauntlet.engine.user_repo.branch import Branch
from gauntlet.engine.user_repo.keep_alive import keep_alive, let_go
from gauntlet.engine.user_repo.user_edits import refuse_secrets
from gauntlet.engine.user_repo.user_files import encrypted_files_notices, left_out_notices, take_snapshot
from gauntlet.engine.user_repo.workspace import create_workspace, workspace_at
from gauntlet.engine.verify_only import scanner_for, workbench
from gauntlet.runtimes.dispatch import Dispatcher


@dataclass(frozen=True)
class Loop:
    roles: Sequence[Role]
    run: Callable[[Run], Awaitable[Result]]


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    mode: Mode
    checkout: Checkout
    """For a build, where the workspace is to be made."""
    branch: str | None = None
    commit: str | None = None
    """Where to begin. None takes the files as they stand."""
    base: str | None = None
    requirements: str = ""
    allow_red: bool = False
    inherited: Inheritance = field(default_factory=Inheritance)
    data: Mapping[str, Any] = field(default_factory=dict)
    notices: Sequence[str] = ()


class Interrupted(KeyboardInterrupt):
    def __init__(self, receipt: Receipt) -> None:
        self.receipt = receipt


class SessionSetup:
    """What a sitting needs from the machine, all checked before anything is spent or created."""

    def __init__(self, settings: Settings, chosen: dict[str, Any], checkout: Checkout, options: Options) -> None:
        git_version()
        carried_names(checkout, settings.verify.carry)
        self.options, self.checkout, self.chosen = options, checkout, chosen
        self.settings = with_sandbox(settings, checkout.root, options)
        self.scanner = scanner_for(checkout, self.settings)
        self.announce = options.progress.say

    async def prepare(self, roles: Sequence[Role], replay: Path | None) -> None:
        self.replay = replay
        self.dispatcher = Dispatcher(
            self.settings, lambda text: self.announce(text), replay, self.options.host, project=self.checkout.root
        )
        loading = asyncio.create_task(asyncio.to_thread(self.scanner.load))
        routes = await self.dispatcher.prepare(roles) if roles else {}
        by_route = defaultdict(list)
        for role, route in routes.items():
            by_route[route].append(role)
        for route, names in by_route.items() if not replay else ():
            self.announce(f"{route.model} through {route.runtime} ({route.account}): {', '.join(names)}")
        if replay and roles:
            self.announce(f"The answers are scripted, from {replay}. No model is called; everything else is real.")
        if any(route.account != "host" for route in routes.values()):
            self.announce(f"Budget: {dollars(self.settings.budget_usd)}.")
        with self.options.progress.activity("loading the secret scanner"):
            await loading

    def sitting(self) -> Session:
        config, replay = (str(path.resolve()) if path else None for path in (self.options.config, self.replay))
        return Session(settings=self.settings, chosen=self.chosen, config=config, replay=replay)

    @contextlib.contextmanager
    def open_run(self, folder: RunFolder, journal: Journal, store: Store, start: Start) -> Iterator[Run]:
        with workbench(store.checkout, self.settings, store) as (worktrees, sandbox):
            run = Run(
                start=start,
                folder=folder,
                journal=journal,
                settings=self.settings,
                worktrees=worktrees,
                sandbox=sandbox,
                scanner=self.scanner,
                dispatcher=self.dispatcher,
                branch=Branch(store, journal, folder, start),
                progress=self.options.progress,
                plan_only=self.options.plan_only,
                learns=self.options.learn,
            )
            self.announce = run.notice
            self.options.on_open(run)
            yield run


async def begin(job: RunRequest, loop: Loop, options: Options, *layers: Path) -> Receipt:
    tools = SessionSetup(*choose_settings(options, *layers), job.checkout, options)
    branch = check_push(tools.settings, job.checkout, job.mode, job.branch)
    await tools.prepare(loop.roles, options.replay)
    checkout = workspace_at(job.checkout.root) if job.mode == "build" else job.checkout
    folder = RunFolder.new(checkout)
    with folder.hold():
        if job.mode == "build":
            create_workspace(checkout.root)
        journal = Journal(folder.journal_file, tools.scanner.redact)
        options.progress.follow(journal)
        store = Store(folder.store_folder, checkout)
        commit, left_out = (job.commit, []) if job.commit else take_snapshot(store)
        keep_alive(folder, [job.commit or checkout.commit_of("HEAD"), job.base])
        learned = Lessons().choose(job.requirements or job.mode, project=str(checkout.root))
        start = Start(
            mode=job.mode,
            name=checkout.project.name,
            subfolder=checkout.subfolder,
            branch=branch,
            commit=commit,
            base=job.base,
            started=time.time(),
            requirements=job.requirements,
            standards=read_standards(checkout, learned, at=job.base if job.mode == "audit" else None),
            allow_red=job.allow_red,
            inherited=job.inherited,
            job=dict(job.data),
        )
        journal.add(entries.SESSION, tools.sitting())
        if options.note:
            journal.add(entries.STEERING, Steering(after=0, note=options.note))
        # Last, because a folder with no start is not a run.
        with tools.open_run(folder, journal, store, journal.put(entries.START, "", start)) as run:
            encrypted = encrypted_files_notices(store, commit, carried_names(checkout, run.settings.verify.carry))
            for notice in (*job.notices, *left_out_notices(store, left_out), *encrypted):
                run.notice(notice)
            await_plan(run, is_revised=bool(options.note))
            if run.start.requirements != job.requirements:
                run.notice("The request holds what looks like a secret. It was redacted, and no model will see it.")
            return await _conduct(run, loop)


async def resume(folder: RunFolder, loops: Mapping[Mode, Loop], options: Options) -> Receipt:
    with folder.hold():
        journal = Journal(folder.journal_file, lambda data: tools.scanner.redact(data))
        start, earlier = journal.get(entries.START), journal.last(entries.SESSION)
        assert start and earlier
        options.progress.say(f"Resuming {start.mode} {folder.id} in {folder.checkout.root}.")
        checkout = Checkout(folder.checkout.root, start.subfolder, folder.checkout.git_dir)
        tools = SessionSetup(*choose_settings(options, earlier.chosen), checkout, options)
        store, loop = Store(folder.store_folder, checkout), loops[start.mode]
        options.progress.follow(journal)
        branch = Branch(store, journal, folder, start)
        _require_start(store, start)
        artifacts = ArtifactFiles(folder, start)
        artifacts.adopt(journal)
        note = "\n\n".join(filter(None, [options.note, _as_note(artifacts.plan_edit())]))
        steering = _steering(journal, earlier.settings, tools.settings, note, branch.edits())
        has_work = steering is not None or not journal.has(entries.RESULT, str(journal.count(entries.STEERING)))
        if has_work:
            branch.require_free()
            keep_alive(folder, [start.commit, start.base, branch.tip()])
        if has_work and MARK in repr(tools.chosen):
            raise GauntletError(
                "A setting of this run held a secret, which was not stored.", "Give that setting again."
            )
        if has_work or not journal.count(entries.DELIVERY):
            check_push(tools.settings, checkout, start.mode)
        # A scripted run stays scripted, unless the user names the models that should take it over.
        keeps_script = earlier.replay and has_work and not options.host and "profile" not in options.settings
        replay = options.replay or (Path(str(earlier.replay)) if keeps_script else None)
        await tools.prepare(loop.roles if has_work else (), replay)
        if steering and steering.edits:
            refuse_secrets(tools.scanner, store, *steering.edits)
        sitting = tools.sitting()
        journal.add(entries.SESSION, sitting if has_work else sitting.model_copy(update={"replay": earlier.replay}))
        if steering:
            steering = journal.add(entries.STEERING, steering)
        if steering and steering.edits:
            branch.acknowledge(steering.edits[1])
        artifacts.accept_plan_edit()
        with tools.open_run(folder, journal, store, start) as run:
            await_plan(run, is_revised=bool(note))
            if note != options.note:
                run.notice("Your edit of tasks/plan.md is passed on as a note.")
            learn(run, tools.scanner.redact(options.note), "the user's note", start.commit)
            return await _conduct(run, loop)


def _require_start(store: Store, start: Start) -> None:
    if store.git.maybe("cat-file", "-e", f"{start.commit}^{{tree}}") is None:
        raise GauntletError(
            f"The commit that this run began on, {start.commit[:10]}, is no longer in {store.checkout.root}.",
            "Fetch it from a clone that has it, or begin a new run.",
        )


def _as_note(plan_edit: str) -> str:
    if not plan_edit:
        return ""
    return f"I edited the plan. I added the lines that begin with +, and removed those with -.\n{plan_edit}"


def _steering(
    journal: Journal, old: Settings, new: Settings, note: str, edits: tuple[str, str] | None
) -> Steering | None:
    judges = ("verify", "sandbox", "secrets", "trading_rules")
    has_new_judges = any(getattr(old, name) != getattr(new, name) for name in judges)
    if not (note or edits or has_new_judges or new.max_iterations > old.max_iterations):
        return None
    reopens = has_new_judges or (bool(note) and not open_question(journal))
    return Steering(after=journal.count(entries.CHECKPOINT), note=note, edits=edits, reopens=reopens)


async def _conduct(run: Run, loop: Loop) -> Receipt:
    journal, outputs = run.journal, Outputs(run)
    commit = None

    def end(status: Status, reason: str, next_step: str, until: float | None = None) -> Receipt:
        at, sitting = time.time(), journal.count(entries.SESSION)
        record = End(
            status=status, reason=reason, next_step=next_step, at=at, sitting=sitting, commit=commit, until=until
        )
        try:
            journal.add(entries.END, record)
            return outputs.finish()
        except OSError as error:
            cause = reason if status is Status.ERROR else f"{error}."
            raise GauntletError(cause, f"Nothing that was finished is lost: {resume_command(run.folder)}") from error

    try:
        try:
            result = await journal.once(entries.RESULT, str(journal.count(entries.STEERING)), lambda: loop.run(run))
        finally:
            await _cancel_leftovers()
        commit = run.branch.publish(result.commit) if run.start.branch and result.commit else result.commit
        if commit and result.status is Status.CLEAN:
            await push(run, result, commit)
        if not result.next_step and run.start.mode != "build":  # A workspace is often steered again.
            let_go(run.folder)
    except Stop as stop:
        return end(stop.status, str(stop), resume_command(run.folder), stop.until if isinstance(stop, Paused) else None)
    except OSError as error:
        reason = f"{error}. Nothing that was finished is lost. Mend that, and resume."
        return end(Status.ERROR, reason, resume_command(run.folder))
    except asyncio.CancelledError as cancelled:
        raise Interrupted(end(Status.PAUSED, str(cancelled) or "Interrupted.", resume_command(run.folder))) from None
    return end(result.status, result.reason, result.next_step)


async def _cancel_leftovers() -> None:
    """Nothing may still be running, or about to write to the journal, when the sitting ends."""
    if leftovers := asyncio.all_tasks() - {asyncio.current_task()}:
        for task in leftovers:
            task.cancel()
        await asyncio.gather(*leftovers, return_exceptions=True)
