"""AWS's quotas, for tests that are about something else."""

import time
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

from roundsman.store import quotas

_SPEED = 20


@contextmanager
def quick_turns():
    """Briefs still take turns at CloudTrail, but each turn and each wait is a twentieth as long."""
    take_lease = quotas.take_lease
    with (
        patch.object(quotas, "take_lease", lambda name, seconds: take_lease(name, seconds / _SPEED)),
        patch("roundsman.sources.aws.pacing.time", SimpleNamespace(sleep=lambda seconds: time.sleep(seconds / _SPEED))),
    ):
        yield
