"""The one policy for trying again after a transient error."""

import time
from collections.abc import Callable

import tenacity

from gauntlet.core.settings import RetrySettings
from gauntlet.runtimes.base import ErrorKind, ModelError

TRANSIENT = (ErrorKind.OVERLOADED, ErrorKind.RATE_LIMITED)


def retrying(
    settings: RetrySettings, announce: Callable[[str], None], sits_out_long_waits: bool = False
) -> tenacity.AsyncRetrying:
    """Return a retrier that backs off with jitter, and never comes back sooner than the provider asked.

    It gives up at once if the provider asks for more than the longest wait, unless `sits_out_long_waits`.
    """
    backoff = tenacity.wait_random_exponential(settings.first_wait_seconds, settings.longest_wait_seconds)

    def should_give_up(state: tenacity.RetryCallState) -> bool:
        if state.attempt_number >= settings.attempts:
            return True
        return _requested_wait(state) > settings.longest_wait_seconds and not sits_out_long_waits

    return tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception(_is_transient),
        wait=lambda state: _requested_wait(state) + backoff(state),
        stop=should_give_up,
        before_sleep=lambda state: announce(f"{_last_error(state).kind}. Trying again."),
        reraise=True,
    )


def _is_transient(error: BaseException) -> bool:
    return isinstance(error, ModelError) and error.kind in TRANSIENT


def _last_error(state: tenacity.RetryCallState) -> ModelError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, ModelError)
    return error


def _requested_wait(state: tenacity.RetryCallState) -> float:
    """Return the seconds that are left of the wait that the provider asked for."""
    retry_at = _last_error(state).retry_at or 0
    return max(retry_at - time.time(), 0)
