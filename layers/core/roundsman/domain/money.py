"""Amounts of money, as the console, the CLI and messages write them."""

from collections.abc import Sequence


def dollars(amount: float | None) -> str:
    """To the cent or, under ten cents, to a tenth of one, since a run often costs that little."""
    if amount is None:
        return "unpriced"
    if 0 < amount < 0.1:
        return f"${amount:.3f}".removesuffix("0") if amount >= 0.001 else "<$0.001"
    return f"${amount:,.2f}"


def dollars_and_unpriced(amount: float | None, unpriced: int) -> str:
    """A total whose `amount` leaves out the `unpriced` runs."""
    if not unpriced:
        return dollars(amount)
    return f"{dollars(amount)} + {unpriced:,} unpriced" if amount else dollars(None)


def dollars_in_all(amounts: Sequence[float | None]) -> str:
    return dollars_and_unpriced(sum(filter(None, amounts)), amounts.count(None))
