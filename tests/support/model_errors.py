"""Scripted calls that end in a model error."""

from gauntlet.runtimes.base import ModelError
from gauntlet.runtimes.replay import Replay


def fail_first_tries(monkeypatch, step, kind, times=1):
    """Make the step's first tries write its files, spend a dollar, and then end in an error of this kind."""
    scripted = Replay.run
    errors = [kind] * times

    async def run(self, request, model, meter):
        answer = await scripted(self, request, model, meter)
        if request.step.name.startswith(step) and errors:
            meter.cost_usd = 1
            raise ModelError(errors.pop(), "scripted")
        return answer

    monkeypatch.setattr(Replay, "run", run)
