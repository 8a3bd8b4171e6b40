"""The verifier alone: no model, no journal, and nothing written in the user's repository."""

import asyncio
import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from gauntlet.checks.scanners.secrets import SecretScanner
from gauntlet.core import cache
from gauntlet.core.paths import state_folder
from gauntlet.core.processes.machine_faults import naming_shortages
from gauntlet.core.records.evidence import CommandRun, Verification, Waiver
from gauntlet.core.records.receipt import Receipt
from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.repo.store import Store
from gauntlet.core.repo.worktrees import Worktrees, carried_names, scratch_folder
from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.core.settings import Settings
from gauntlet.delivery.recheck import ReceiptCheck, compare, read_receipt
from gauntlet.engine.options import Options, choose_settings, with_sandbox
from gauntlet.engine.progress import Progress
from gauntlet.engine.state.folders import RunFolder
from gauntlet.engine.state.to_receipt import save_receipt
from gauntlet.engine.user_repo.user_files import encrypted_files_notices, left_out_notices, take_snapshot
from gauntlet.verifier import Verifier


@contextlib.contextmanager
def workbench(
    checkout: Checkout, settings: Settings, store: Store | None = None
) -> Iterator[tuple[Worktrees, Sandbox]]:
    """Scratch worktrees and the sandbox for them. Without a run's `store`, a throwaway one is used."""
    hidden = [path for path in (checkout.root, checkout.git_dir) if path]
    sandbox = Sandbox.create(settings.sandbox, hidden=hidden, key_variables=settings.key_variables())
    with cache.session(settings.cache_mb), scratch_folder() as scratch, naming_shortages(scratch):
        store = store or Store(scratch / "store.git", checkout)
        yield Worktrees(store, scratch, settings.verify.carry, read_only_links=sandbox.enabled), sandbox


def scanner_for(checkout: Checkout, settings: Settings) -> SecretScanner:
    return SecretScanner(settings, [checkout.project / name for name in settings.verify.carry])


def verify_path(path: Path, base: str | None, waive: Sequence[str], options: Options) -> Receipt:
    checkout = Checkout.find(path)
    commit = checkout.base(base) if base is not None else None
    settings = with_sandbox(choose_settings(options)[0], checkout.root, options)
    waivers = [Waiver(subject=name, reason="Waived on the command line.", granted_by="the user") for name in waive]
    return asyncio.run(_verify(checkout, settings, commit, waivers, options.progress))


def check_receipt(path: Path, file: Path, options: Options) -> tuple[ReceiptCheck, Receipt]:
    """Whether the files are the receipt's tree and its evidence reproduces; and the receipt of that second look."""
    claimed, checkout = read_receipt(file), Checkout.find(path)
    checkout = replace(checkout, subfolder=claimed.subfolder) if checkout.git_dir else checkout
    # The receipt may come from anyone, so it does not choose which of the user's ignored files are handed over.
    verify = claimed.verify_settings.model_dump(exclude={"carry"})
    settings = with_sandbox(choose_settings(options, {"verify": verify})[0], checkout.root, options)
    base = checkout.fetched(claimed.verification.base) if claimed.verification and claimed.verification.base else None
    tree = claimed.tree or ""
    fresh = asyncio.run(_verify(checkout, settings, base, claimed.waivers, options.progress, tree, file.resolve()))
    assert fresh.verification
    return compare(claimed, fresh.verification), fresh


async def _verify(
    checkout: Checkout,
    settings: Settings,
    base: str | None,
    waivers: Sequence[Waiver],
    progress: Progress,
    expected_tree: str | None = None,
    left_out: Path | None = None,
) -> Receipt:
    """Judge the files as they stand, but for an untracked receipt that is `left_out`. If they are not
    `expected_tree`, nothing is run."""
    started, scanner = time.time(), scanner_for(checkout, settings)
    loading = asyncio.create_task(asyncio.to_thread(scanner.load))
    with workbench(checkout, settings) as (worktrees, sandbox), progress.activity("verifier") as show:
        store = worktrees.store
        commit, unjudged = take_snapshot(store, lambda name: checkout.root / name != left_out)
        notices = left_out_notices(store, [name for name in unjudged if checkout.root / name != left_out])
        notices += encrypted_files_notices(store, commit, carried_names(checkout, settings.verify.carry))
        for notice in notices:
            progress.say(scanner.redact(notice))
        verification = Verification(tree=worktrees.store.tree_of(commit))
        if expected_tree in (None, verification.tree):
            verification = await Verifier(worktrees, settings.verify, sandbox, show, scanner.redact).verify(
                commit, base, waivers=waivers
            )
    await loading
    name = RunFolder.new(checkout).id
    receipt = Receipt(
        run=name,
        file=str(state_folder() / "receipts" / f"{name}.json"),
        mode="verify",
        status=verification.status,
        reason=verification.reason,
        name=checkout.project.name,
        path=str(checkout.project),
        subfolder=checkout.subfolder,
        base=base,
        commit=commit if commit == checkout.commit_of("HEAD") else None,
        tree=verification.tree,
        started=started,
        ended=time.time(),
        sandboxed=sandbox.enabled,
        verify_settings=settings.verify,
        verification=verification,
        waivers=verification.waivers,
        notices=notices,
    )
    return save_receipt(Receipt.model_validate(scanner.redact(receipt.model_dump(mode="json"))))


async def describe_commands(checkout: Checkout, settings: Settings, commit: str) -> list[CommandRun]:
    with workbench(checkout, settings) as (worktrees, sandbox):
        return await Verifier(worktrees, settings.verify, sandbox).describe(commit)
