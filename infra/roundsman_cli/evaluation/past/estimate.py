"""What a replay is likely to cost: the tokens that the run used then, at the price of the model that replays it."""

import genai_prices

from roundsman.domain.model_names import BUILTIN
from roundsman.models.conversation import Usage
from roundsman.runs.run import Run

# For a run that counted no tokens, or only its last rounds': about three rounds on a full brief, with no cache.
_USUAL = Usage(input_tokens=15_000, output_tokens=900)
_PRICE_LISTS = {"bedrock": "aws", "anthropic": "anthropic"}


def estimate_usd(run: Run, model: str) -> float | None:
    """None if the model's price is not known."""
    if model in BUILTIN:
        return 0.0
    usage = run.usage if run.usage.input_tokens and run.started_by != "continue" else _USUAL
    if model != run.model:  # Another model may not cache.
        usage = Usage(input_tokens=usage.input_tokens, output_tokens=usage.output_tokens)
    provider, _, name = model.partition(":")
    try:
        price = genai_prices.calc_price(
            genai_prices.Usage(**dict(usage)), name, provider_id=_PRICE_LISTS.get(provider, "openai")
        )
    except (LookupError, ValueError):
        return None
    return float(price.total_price)
