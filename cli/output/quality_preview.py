"""The screen of `quality --dry-run`: the rounds that would run, and the most that they could cost."""

from gauntlet.cli.output.ending import Ending
from gauntlet.cli.output.printing import print_lines, print_table
from gauntlet.core.records.evidence import CommandRun
from gauntlet.core.status import Status
from gauntlet.core.text import counted, dollars
from gauntlet.quality.definitions import Round
from gauntlet.quality.request import QualityRequest

_HEADINGS = ("#", "Round", "Prefix", "Gate", "Retries", "Review", "Turns", "Time", "Budget", "Analyzers")


class QualityPreview:
    def __init__(self, request: QualityRequest, commands: list[CommandRun]) -> None:
        self._request = request
        self._commands = commands
        self._rounds = request.job.rounds
        self._test_commands = [command for command in commands if command.kind == "test"]
        gated_rounds = [round for round in self._rounds if round.gate != "none"]
        self._suite_runs = 1 + len(gated_rounds)  # The suite also runs once before the first round.
        self._test_seconds = self._suite_runs * sum(command.seconds for command in self._test_commands)
        self._reason = f"{counted(len(self._rounds), 'round')} planned on {request.run.branch}. Nothing was run."

    def ending(self) -> Ending:
        command_fields = {"kind", "project", "command", "source"}
        fields = {
            "path": str(self._request.run.checkout.project),
            "branch": self._request.run.branch,
            "rounds": [round.model_dump(exclude={"prompt"}) for round in self._rounds],
            "commands": [command.model_dump(include=command_fields) for command in self._commands],
            "most_usd": self._request.most_usd,
            "budget_usd": self._request.settings.budget_usd,
            "test_seconds": self._test_seconds or None,
        }
        return Ending(Status.CLEAN, self._reason, fields, self._print)

    def _print(self) -> None:
        request = self._request
        rows = [_round_row(number, round) for number, round in enumerate(self._rounds, request.job.first_number)]
        print_table(_HEADINGS, rows)
        for command in self._commands:
            print_lines(f"{command.kind}: {command.command} (from {command.source})")
        if not self._test_commands:
            print_lines("No test command was found.")

        timing = "their time is not known yet"
        if self._test_seconds:
            timing = f"about {self._test_seconds:,.0f} s, before probes"
        budget = dollars(request.settings.budget_usd)
        print_lines(
            f"Tests: {counted(self._suite_runs, 'run')} of the suite; {timing}.",
            f"Cost: the caps of every round, retry and review add up to {dollars(request.most_usd)}.",
            f"A call that is redone or repaired is extra. The run pauses at its budget of {budget}.",
            self._reason,
        )


def _round_row(number: int, round: Round) -> tuple[object, ...]:
    return (
        number,
        round.name,
        round.commit_message_prefix,
        round.gate,
        round.max_retries,
        "yes" if round.review else "",
        round.limits.max_turns,
        f"{round.limits.max_time_minutes:g}m",
        dollars(round.limits.max_budget_usd),
        " ".join(round.analyzers),
    )
