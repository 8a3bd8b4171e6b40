"""What a try has cost, and whether it may go on."""

import asyncio

from ..core.calls import Tokens
from ..core.text import counted, dollars
from .base import Fault, Meter, Request, Trouble


def price(model: str | None, tokens: Tokens) -> float | None:
    import genai_prices

    if model is None:
        return None
    usage = genai_prices.Usage(
        input_tokens=max(tokens.input, tokens.cached + tokens.cache_written),
        cache_read_tokens=tokens.cached,
        cache_write_tokens=tokens.cache_written,
        output_tokens=tokens.output,
    )
    try:
        return float(genai_prices.calc_price(usage, model).total_price)
    except LookupError:
        return None


async def start(meter: Meter, model: str | None) -> None:
    """Zero for a model with a known price. This also loads the price list off the event loop."""
    meter.cost_usd = await asyncio.to_thread(price, model, Tokens())


def charge(meter: Meter, model: str | None, tokens: Tokens) -> None:
    """Add one request. Each is priced alone, since some prices rise with a request's length."""
    so_far = 0 if meter.tokens == Tokens() else meter.cost_usd
    cost = price(model, tokens)
    meter.cost_usd = None if so_far is None or cost is None else so_far + cost
    meter.tokens += tokens


def check_caps(request: Request, meter: Meter, turns: int) -> None:
    """For when the model wants another turn. An answer that has been paid for is never thrown away."""
    if turns >= request.limits.max_turns:
        raise Fault(Trouble.TURN_LIMIT, f"no answer after {counted(turns, 'turn')}")
    if meter.cost_usd and meter.cost_usd >= meter.limit_usd:
        raise Fault(Trouble.SPEND_LIMIT, f"no answer within {dollars(meter.limit_usd)}")
