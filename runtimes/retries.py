"""The one policy for trying again after a transient error."""

import time
from collections.abc import Callable

import tenacity

from gauntlet.core.settings import RetrySettings
from gauntlet.runtimes.base import ErrorKind, ModelError

PASSING = (ErrorKind.OVERLOADED, ErrorKind.RATE_LIMITED)


def retrying(retry: RetrySettings, tell: Callable[[str], None], is_patient: bool = False) -> tenacity.AsyncRetrying:
    """Back off with jitter, and never come back sooner than the provider asked."""
    backoff = tenacity.wait_random_exponential(retry.first_wait_seconds, retry.longest_wait_seconds)

    def fault_in(state: tenacity.RetryCallState) -> ModelError:
        fault = state.outcome and state.outcome.exception()
        assert isinstance(fault, ModelError)
        return fault

    def asked_for(state: tenacity.RetryCallState) -> float:
        return max((fault_in(state).retry_at or 0) - time.time(), 0)

    def is_too_far_off(state: tenacity.RetryCallState) -> bool:
        return asked_for(state) > retry.longest_wait_seconds and not is_patient

    return tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception(lambda error: isinstance(error, ModelError) and error.kind in PASSING),
        wait=lambda state: asked_for(state) + backoff(state),
        stop=lambda state: state.attempt_number >= retry.attempts or is_too_far_off(state),
        before_sleep=lambda state: tell(f"{fault_in(state).kind}. Trying again."),
        reraise=True,
    )
