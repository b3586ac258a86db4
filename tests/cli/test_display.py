from datetime import datetime

from roundsman.domain.period import parse_period
from roundsman_cli.display import time_text


def test_a_listed_time_names_its_zone_and_means_the_same_when_given_to_since():
    time = datetime.fromisoformat("2026-03-02T07:30+09:00")
    assert time_text(time) == "2026-03-01 22:30Z"
    assert parse_period(time_text(time), None).since == time
