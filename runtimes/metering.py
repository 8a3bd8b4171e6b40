"""What a try has cost, and whether it may go on."""

from gauntlet.core.records.calls import Tokens
from gauntlet.core.text import counted, dollars
from gauntlet.runtimes.base import ErrorKind, Meter, ModelError, Request


def price(model: str, tokens: Tokens) -> float | None:
    import genai_prices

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


class Metered:
    """One try. Make it in a thread, since the first one loads the price list."""

    def __init__(self, request: Request, model: str, meter: Meter, is_priced: bool) -> None:
        self.request, self.model, self.meter = request, model, meter
        self.priced_as = model if is_priced else None
        self.turns = 0
        self.charge(Tokens())

    def charge(self, tokens: Tokens) -> None:
        """Add one request. Each is priced alone, since some prices rise with a request's length."""
        so_far = 0 if self.meter.tokens == Tokens() else self.meter.cost_usd
        cost = price(self.priced_as, tokens) if self.priced_as else None
        self.meter.cost_usd = None if so_far is None or cost is None else so_far + cost
        self.meter.tokens += tokens

    def check_caps(self) -> None:
        """For when the model wants another turn. An answer that has been paid for is never thrown away."""
        if self.turns >= self.request.limits.max_turns:
            raise ModelError(ErrorKind.TURN_LIMIT, f"no answer after {counted(self.turns, 'turn')}")
        if self.meter.cost_usd and self.meter.cost_usd >= self.meter.limit_usd:
            raise ModelError(ErrorKind.SPEND_LIMIT, f"no answer within {dollars(self.meter.limit_usd)}")
