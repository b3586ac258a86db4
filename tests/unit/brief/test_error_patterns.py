from datetime import timedelta

import pytest

from roundsman.brief.build import build_brief
from roundsman.domain.focus import Evidence, focus_on
from tests.support.system import alarm, failing

GENERIC = [
    "Internal Server Error",
    "Task timed out after 3.00 seconds",
    "request failed with status code 503",
    "rpc error: code = DeadlineExceeded desc = context deadline exceeded",
    "dial tcp 10.0.0.7:5432: connect: connection refused",
    "java.net.SocketTimeoutException: Read timed out",
    "upstream connect error or disconnect/reset before headers. reset reason: connection failure",
    "An unexpected error occurred while processing the request",
    "java.lang.NullPointerException: null",
    '10.0.0.7 - - "GET /api/v1/ HTTP/1.1" 502 157',
    "rpc error: code = Unavailable desc = transport is closing",
    "panic: runtime error: invalid memory address or nil pointer dereference",
    "BrokenPipeError: [Errno 32] Broken pipe",
    "Runtime exited with error: signal: killed",
]
SPECIFIC = [
    "FATAL: remaining connection slots are reserved for non-replication superuser connections",
    "x509: certificate has expired or is not yet valid",
    'column "tax_region" of relation "invoices" does not exist',
    "OOM command not allowed when used memory > 'maxmemory'",
]


@pytest.mark.parametrize("error", [*GENERIC, *SPECIFIC])
def test_only_an_error_that_says_what_broke_identifies_an_incident(error):
    events = failing("web", error)
    brief = build_brief(Evidence(events), focus_on([alarm()], timedelta(minutes=15)))
    assert (bool(brief.suspects), bool(brief.error_patterns)) == (True, error in SPECIFIC)
