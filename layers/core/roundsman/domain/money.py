"""Amounts of money, as the console, the CLI and messages write them."""


def dollars(amount: float | None) -> str:
    """To the cent or, under ten cents, to a tenth of one, since a run often costs that little."""
    if amount is None:
        return "unpriced"
    if 0 < amount < 0.1:
        return f"${amount:.3f}".removesuffix("0") if amount >= 0.001 else "<$0.001"
    return f"${amount:,.2f}"
