"""Tells a provider's errors apart, and holds the one policy for retrying them."""

import contextlib
import email.utils
import re
import time
from collections.abc import Mapping

import tenacity

from ..core.settings import Settings
from .base import Fault, Trouble

PASSING = (Trouble.OVERLOADED, Trouble.RATE_LIMITED)

_BY_CODE = {
    "context_length_exceeded": Trouble.CONTEXT_OVERFLOW,
    "exceed_context_size_error": Trouble.CONTEXT_OVERFLOW,
    "insufficient_quota": Trouble.REJECTED,
    "enforced_spend_limit_reached": Trouble.REJECTED,
    "data_residency_mismatch": Trouble.REJECTED,
    "rate_limit_error": Trouble.RATE_LIMITED,
    "rate_limit_exceeded": Trouble.RATE_LIMITED,
    "invalid_prompt": Trouble.REFUSED,
    "cyber_policy": Trouble.REFUSED,
    "bio_policy": Trouble.REFUSED,
    "misalignment_policy_violation": Trouble.REFUSED,
    "content_filter": Trouble.REFUSED,
}
# Anthropic and most local servers have no code for this.
_TOO_LONG = re.compile(r"prompt is too long|context (length|size|window|limit)", re.IGNORECASE)


def trouble_of(status: int | None, message: str = "") -> Trouble:
    """By HTTP status. Without one, or with 200, the connection or the stream failed."""
    if status == 413 or (status == 400 and _TOO_LONG.search(message)):
        return Trouble.CONTEXT_OVERFLOW
    if status == 429:
        return Trouble.RATE_LIMITED
    return Trouble.REJECTED if status and 300 <= status < 500 and status not in (408, 409) else Trouble.OVERLOADED


def api_fault(error: object, status: int | None = None, headers: Mapping[str, str] = {}) -> Fault:
    """`error` is the body of a failure, in either vendor's shape."""
    if isinstance(error, dict):
        error = error.get("error", error)
    fields = error if isinstance(error, dict) else {"message": error}
    message = str(fields.get("message") or "no reason given")
    code = details.get("error_code") if isinstance(details := fields.get("details"), dict) else None
    named = _BY_CODE.get(str(code or fields.get("code"))) or _BY_CODE.get(str(fields.get("type")))
    detail = f"HTTP {status}, {message}" if status and status != 200 else message
    return Fault(named or trouble_of(status, message), detail, _retry_at(headers.get("retry-after", "")))


def _retry_at(header: str) -> float | None:
    if re.fullmatch(r"\d{1,9}(\.\d+)?", header):
        return time.time() + float(header)
    with contextlib.suppress(ValueError):
        return email.utils.parsedate_to_datetime(header).timestamp()
    return None


def retrying(settings: Settings) -> tenacity.AsyncRetrying:
    """Back off with jitter, and never come back sooner than the provider asked."""
    retry = settings.retry
    backoff = tenacity.wait_random_exponential(retry.first_wait_seconds, retry.longest_wait_seconds)

    def asked_for(state: tenacity.RetryCallState) -> float:
        fault = state.outcome.exception() if state.outcome else None
        return max(fault.retry_at - time.time(), 0) if isinstance(fault, Fault) and fault.retry_at else 0

    def is_too_far_off(state: tenacity.RetryCallState) -> bool:
        return asked_for(state) > retry.longest_wait_seconds and not settings.wait

    return tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception(lambda error: isinstance(error, Fault) and error.trouble in PASSING),
        wait=lambda state: asked_for(state) + backoff(state),
        stop=lambda state: state.attempt_number >= retry.attempts or is_too_far_off(state),
        reraise=True,
    )
