"""From the quality command's options to a job, or to the plan that a dry run shows."""

import datetime
from dataclasses import dataclass
from pathlib import Path

from gauntlet.core.records.evidence import Waiver
from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.settings import Settings
from gauntlet.core.status import GauntletError
from gauntlet.engine.options import Options, choose_settings
from gauntlet.engine.session.conduct import RunRequest
from gauntlet.engine.state.entries import START, WAIVER
from gauntlet.engine.state.folders import runs_in
from gauntlet.engine.user_repo.branch import free_branch_name
from gauntlet.engine.user_repo.existing import starting_point
from gauntlet.quality.definitions import plan_rounds
from gauntlet.quality.ledger import QualityJob


@dataclass(frozen=True)
class QualityRequest:
    job: RunRequest
    layers: list[Path]
    settings: Settings
    plan: QualityJob

    @property
    def most_usd(self) -> float:
        """Every round, retry and review at its own cap."""
        review = self.settings.call.max_budget_usd
        return sum(
            round.limits.max_budget_usd * (1 + round.max_retries / 2) + review * round.review
            for round in self.plan.rounds
        )


def request_quality(
    path: Path, options: Options, start_from: int | None, allow_red: bool, log_folder: Path | None
) -> QualityRequest:
    checkout = Checkout.find(path)
    head, notices = starting_point(checkout)
    layers = project_layers(checkout)
    if (checkout.project / ".claude/pipeline.yml").is_file() and not (layers or options.config):
        notices.append(".claude/pipeline.yml is not read. Name it pipeline.yaml, or give it with --config.")
    settings, _ = choose_settings(options, *layers)
    rounds = plan_rounds(settings.quality, checkout.project, notices.append)
    if start_from is not None and not 1 <= start_from <= len(rounds):
        raise GauntletError(f"There is no round {start_from} to start from.", f"Give 1 to {len(rounds)}.")
    if log_folder:
        log_folder.mkdir(parents=True, exist_ok=True)

    branch, commit, waivers = _latest_branch(checkout, head) if start_from else (None, head, [])
    if start_from and not branch:
        notices.append("No quality branch was made from this commit, so a new one is begun.")
    plan = QualityJob(
        rounds=rounds[(start_from or 1) - 1 :],
        first_number=start_from or 1,
        log_folder=str(log_folder.resolve()) if log_folder else None,
        earlier_waivers=waivers,
    )
    fresh = f"{settings.quality.branch_prefix}{datetime.date.today()}-{head[:7]}{options.branch_suffix}"
    job = RunRequest(
        mode="quality",
        checkout=checkout,
        branch=branch or free_branch_name(checkout, fresh),
        commit=commit,
        base=head,
        allow_red=allow_red,
        data=plan.model_dump(),
        notices=notices,
    )
    return QualityRequest(job, layers, settings, plan)


def project_layers(checkout: Checkout) -> list[Path]:
    project_file = checkout.project / ".claude/pipeline.yaml"
    return [project_file] if project_file.is_file() else []


def _latest_branch(checkout: Checkout, head: str) -> tuple[str | None, str, list[Waiver]]:
    for _, journal in runs_in(checkout):
        start = journal.get(START)
        is_ours = start and (start.mode, start.base, start.subfolder) == ("quality", head, checkout.subfolder)
        if start and is_ours and (tip := checkout.fetched(f"refs/heads/{start.branch}")):
            return start.branch, tip, [waiver for waiver in journal.all(WAIVER) if not waiver.excuses_failure]
    return None, head, []
