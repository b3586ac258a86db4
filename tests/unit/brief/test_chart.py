from random import Random

import pytest

from roundsman.brief.breach import Breach
from roundsman.ranking.detectors.rates import lines_a_minute
from roundsman.web.console.formatting import compact_number


def rates(times, until):
    return [rate for _, rate in lines_a_minute(sorted(times), 0, until)]


@pytest.mark.parametrize("until", [900, 1800, 5400, 86_400])
@pytest.mark.parametrize(("every", "together"), [(1, 1), (30, 1), (60, 1), (60, 2), (150, 1)])
def test_a_steady_rate_is_flat_at_its_true_value(until, every, together):
    times = [time + every / 3 for time in range(0, until, every)] * together
    assert rates(times, until) == pytest.approx([60 / every * together] * 60, rel=0.02)


@pytest.mark.parametrize("every", [30, 60])
@pytest.mark.parametrize("breach", [600, 601, 629, 645])
def test_the_brief_gives_a_steady_rate_its_true_value_wherever_the_breach_falls(every, breach):
    assert Breach(breach, None, 0, 900).rates(list(range(0, 901, every))) == pytest.approx((60 / every, 60 / every))


def test_jitter_makes_no_sawtooth():
    random = Random(1)
    times = [time + random.uniform(0, 2) for time in range(0, 1800, 60)]
    assert rates(times, 1800) == pytest.approx([1] * 60, rel=0.05)


def test_two_new_errors_a_minute_rise_from_zero_to_two():
    points = lines_a_minute(list(range(180, 300, 30)), 0, 300)
    assert {rate for time, rate in points if time <= 180} == {0}
    assert max(rate for _, rate in points) == 2


def test_a_burst_is_charted_as_its_count_and_a_silence_as_zero():
    assert max(rates([600.0] * 30, 1800)) == 30
    assert rates(range(0, 900, 10), 1800)[-20:] == [0] * 20


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [(99.999, 99.951, "99.999 99.951"), (99.99999, 99.9999, "100 99.9999"), (1.234, 56.78, "1.23 56.8"), (5, 5, "5 5")],
)
def test_a_baseline_and_a_peak_that_differ_read_differently(before, after, shown):
    assert f"{compact_number(before, after)} {compact_number(after, before)}" == shown
