"""Everything that reaches into the internals of moto, which is pinned for that reason.

After changing the pin, run tests/unit/local, and tests/unit/store, which compares this with unmodified moto.
"""

import sys
from types import SimpleNamespace
from typing import Any

# The interpreter's AWS Batch integration imports all of moto's EC2, which would be two thirds of the stack's start.
_BATCH = "moto.stepfunctions.parser.asl.component.state.exec.state_task.service.state_task_service_batch"
_NO_BATCH: Any = SimpleNamespace(StateTaskServiceBatch=None, __spec__=None)
sys.modules.setdefault(_BATCH, _NO_BATCH)
