"""Sending, awaiting and cancelling a batch. Its id is its workflow's, so Temporal refuses to begin it twice."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from temporalio.api.enums.v1 import PendingActivityState
from temporalio.client import Client, WorkflowExecutionDescription, WorkflowExecutionStatus
from temporalio.common import WorkflowIDReusePolicy
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from gauntlet.checks.scanners.secrets import SecretScanner
from gauntlet.core.config import load_settings
from gauntlet.core.files import write_atomically
from gauntlet.core.status import GauntletError
from gauntlet.core.text import one_line
from gauntlet.fleet.jobs import Manifest, Submitted
from gauntlet.fleet.messages import Batch
from gauntlet.fleet.overview import Overview, read_overview
from gauntlet.fleet.sent_batches import batch_folder
from gauntlet.fleet.state import JobState, open_local_copy
from gauntlet.fleet.workflow import WORKFLOW

_REMEDY = "Check TEMPORAL_ADDRESS and TEMPORAL_NAMESPACE, or start a server with `temporal server start-dev`."
_UNKNOWN = "Temporal has no such batch. Unless it ended long ago, check TEMPORAL_ADDRESS and TEMPORAL_NAMESPACE."
_PASSING = (RPCStatusCode.UNAVAILABLE, RPCStatusCode.DEADLINE_EXCEEDED, RPCStatusCode.CANCELLED, RPCStatusCode.UNKNOWN)


@contextlib.asynccontextmanager
async def connect() -> AsyncIterator[Client]:
    """Besides RPCError, the SDK's bridge raises plain RuntimeError and ValueError, and a ConfigError."""
    try:
        config = ClientConfig.load_client_connect_config()
        config.setdefault("target_host", "localhost:7233")
        client = await Client.connect(**config)
    except Exception as error:
        raise _refusal("Cannot connect to Temporal", error) from None
    try:
        yield client
    except (RPCError, RuntimeError) as error:
        raise _refusal("Temporal refused", error) from None


def _refusal(what: str, error: Exception) -> GauntletError:
    """The SDK's errors are dumps of Rust values, with a sentence somewhere inside."""
    said = found[1] if (found := re.search('message: "(.+?)"', str(error))) else str(error)
    return GauntletError(f"{what}: {one_line(said, 300).rstrip('.')}.", _REMEDY)


async def submit(manifest: Manifest, file: Path, queue: str, lease_seconds: float, resume: bool) -> bool:
    """False if the batch had been sent already, and nothing was begun."""
    _refuse_secrets(manifest)
    async with connect() as client:
        with open_local_copy(manifest.state, manifest.id) as state:
            if resume:
                state.manifest()  # An edited file is another batch, which would run every job again.
            else:
                state.publish(manifest)
            job_states = {number: standing for number, (_, standing) in state.job_states().items()}
        waiting = [
            (number, cap, standing.spent_usd)
            for number, cap in enumerate(manifest.caps, 1)
            if not (standing := job_states.get(number, JobState())).is_over
        ]
        left = manifest.budget and manifest.budget - sum(standing.spent_usd for standing in job_states.values())
        # Temporal forgets a batch after the namespace's retention period, and the state remote does not.
        is_new = bool(waiting) and (resume or not job_states)
        try:
            if is_new:
                policy = WorkflowIDReusePolicy.ALLOW_DUPLICATE if resume else WorkflowIDReusePolicy.REJECT_DUPLICATE
                batch = Batch(manifest.id, manifest.state, lease_seconds, left, waiting)
                await client.start_workflow(WORKFLOW, batch, id=batch.id, task_queue=queue, id_reuse_policy=policy)
        except WorkflowAlreadyStartedError:
            is_new = False
    record = Submitted(id=manifest.id, state=manifest.state, file=str(file), jobs=len(manifest.jobs))
    write_atomically(batch_folder(manifest.id) / "batch.json", record.model_dump_json())
    return is_new


def _refuse_secrets(manifest: Manifest) -> None:
    scanner = SecretScanner(load_settings())
    texts = {"`state`": [manifest.state], **{name: [text] for name, text in manifest.files.items()}}
    texts |= {f"Job {number}": [job.repo or "", *job.args] for number, job in enumerate(manifest.jobs, 1)}
    for (name, given), redacted in zip(texts.items(), scanner.redact(list(texts.values())), strict=True):
        if given != redacted:
            raise GauntletError(f"{name} holds a secret, so nothing was sent.", "Take it out; workers have their keys.")


async def cancel(batch: str) -> None:
    """Terminating needs no worker to be alive, and running jobs hear of it at their next heartbeat."""
    async with connect() as client:
        if not (about := await _describe(client, batch)):
            raise GauntletError(f"Nothing was cancelled. {_UNKNOWN}")
        if about.status is WorkflowExecutionStatus.RUNNING:
            await client.get_workflow_handle(batch).terminate(reason="gauntlet submit --cancel")


async def wait_for(batch: str, say: Callable[[str], None]) -> None:
    said = ""
    async with connect() as client:
        while news := await _news(client, batch):
            if news != said:
                say(said := news)
            await asyncio.sleep(1)


async def _news(client: Client, batch: str) -> str | None:
    """None once the batch has ended."""
    try:
        about = await _describe(client, batch)
    except RPCError as error:
        if error.status not in _PASSING:
            raise
        return "Temporal is not answering."
    if not about or about.status is not WorkflowExecutionStatus.RUNNING:
        return None
    if not (states := [turn.state for turn in about.raw_description.pending_activities]):
        return "Waiting for a worker, or for a usage limit to lift."
    running = states.count(PendingActivityState.PENDING_ACTIVITY_STATE_STARTED)
    return f"Jobs running: {running}. Queued for a worker: {len(states) - running}."


async def fetch_overview(batch: str, state: str) -> Overview:
    async with connect() as client:
        about, lost = await _describe(client, batch), []
        if not about:
            stopped = _UNKNOWN
        elif about.status is WorkflowExecutionStatus.COMPLETED:
            stopped = "The batch's budget ran out first."
            lost = await client.get_workflow_handle(batch, run_id=about.run_id).result()
        else:
            stopped = "" if about.status is WorkflowExecutionStatus.RUNNING else "The batch was cancelled."
    return read_overview(batch, state, stopped, lost)


async def _describe(client: Client, batch: str) -> WorkflowExecutionDescription | None:
    try:
        return await client.get_workflow_handle(batch).describe()
    except RPCError as error:
        if error.status is RPCStatusCode.NOT_FOUND:
            return None
        raise
