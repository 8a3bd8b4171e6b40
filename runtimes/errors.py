"""Tells a provider's errors apart, and holds the one policy for retrying them."""

import contextlib
import email.utils
import re
import time
from collections.abc import Iterable, Mapping

from gauntlet.runtimes.base import ErrorKind, ModelError

# The error codes and stop reasons of both APIs and of Claude Code, each as a pattern for all of one.
_BY_CODE = {
    r"context_length_exceeded|exceed_context_size_error|model_context_window_exceeded": ErrorKind.CONTEXT_OVERFLOW,
    r"prompt_too_long|blocking_limit|rapid_refill_breaker": ErrorKind.CONTEXT_OVERFLOW,
    r"length|max_tokens|max_output_tokens": ErrorKind.TRUNCATED,
    r"refusal|content_filter|invalid_prompt|(cyber|bio)_policy|\w+_policy_violation": ErrorKind.REFUSED,
    r"insufficient_quota|credit_balance_exhausted|billing_error|\w+_spend_limit_(reached|exceeded)": ErrorKind.REJECTED,
    r"authentication_failed|cloud_credential_error|model_not_found|data_residency_mismatch": ErrorKind.REJECTED,
    r"usage_limit_reached|model_requires_usage_credits": ErrorKind.USAGE_LIMIT,
    r"long_context_credits_required": ErrorKind.BAD_REQUEST,
    r"rate_limit_error|rate_limit_exceeded": ErrorKind.RATE_LIMITED,
    r"error_max_turns": ErrorKind.TURN_LIMIT,
    r"error_max_budget_usd": ErrorKind.SPEND_LIMIT,
}
# Anthropic and most local servers have no code for these, and Codex drops OpenAI's.
BY_WORDING = {
    r"prompt is too long|context (length|size|window|limit)": ErrorKind.CONTEXT_OVERFLOW,
    r"content.filter|^Invalid prompt|(was|been) flagged|policy violation": ErrorKind.REFUSED,
    r"credit balance is too low": ErrorKind.REJECTED,
}
_BY_STATUS = {
    400: ErrorKind.BAD_REQUEST,
    408: ErrorKind.OVERLOADED,
    409: ErrorKind.OVERLOADED,
    413: ErrorKind.CONTEXT_OVERFLOW,
    422: ErrorKind.BAD_REQUEST,
    429: ErrorKind.RATE_LIMITED,
}
_SECONDS_IN = {"ms": 0.001, "mil": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}


def fault_of(message: str, status: int | None = None, codes: Iterable[object] = ()) -> ModelError:
    """`message` is a provider's or a CLI's, never a model's. With no status, or with 200, the stream failed."""
    status = status or 200
    known = [trouble for code in codes for pattern, trouble in _BY_CODE.items() if re.fullmatch(pattern, str(code))]
    if status in (200, 400):
        known += worded(message, BY_WORDING)
    usual = _BY_STATUS.get(status, ErrorKind.REJECTED if 300 <= status < 500 else ErrorKind.OVERLOADED)
    return ModelError(known[0] if known else usual, message, asked_in(message))


def worded(message: str, wordings: Mapping[str, ErrorKind]) -> list[ErrorKind]:
    return [trouble for pattern, trouble in wordings.items() if re.search(pattern, message, re.IGNORECASE)]


def api_fault(error: object, status: int | None = None, retry_after: str = "") -> ModelError:
    """`error` is the body of a failure, in either vendor's shape."""
    if isinstance(error, dict):
        error = error.get("error", error)
    fields = error if isinstance(error, dict) else {"message": error}
    message = str(fields.get("message") or error or "no reason given")
    code = details.get("error_code") if isinstance(details := fields.get("details"), dict) else None
    fault = fault_of(message, status, (code, fields.get("code"), fields.get("type")))
    detail = f"HTTP {status}, {message}" if status and status != 200 else message
    return ModelError(fault.kind, detail, _retry_at(retry_after) or fault.retry_at)


def unfinished(ending: str | None) -> ModelError:
    return fault_of(f"the reply ended with {ending or 'no reason'}", codes=[ending])


def asked_in(message: str) -> float | None:
    """A rate limit inside a stream has no header. Its message may say 28ms, 1h2m0.5s or 4 days 20 hours."""
    part = rf"(\d{{1,6}}(?:\.\d+)?) ?({'|'.join(_SECONDS_IN)})[a-z]* ?"
    if not (wait := re.search(rf"[Tt]ry again in (?:{part})+", message)):
        return None
    return time.time() + sum(float(count) * _SECONDS_IN[unit] for count, unit in re.findall(part, wait[0]))


def _retry_at(header: str) -> float | None:
    if re.fullmatch(r"\d{1,9}(\.\d+)?", header):
        return time.time() + float(header)
    with contextlib.suppress(ValueError):
        return email.utils.parsedate_to_datetime(header).timestamp()
    return None
