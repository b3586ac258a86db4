"""The one place where AWS clients are made."""

import gzip
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from botocore.config import Config
from botocore.loaders import JSONFileLoader, Loader
from botocore.session import Session
from pydantic_core import from_json

from roundsman.startup import loading

# A call, with all its retries, ends before the shortest Lambda does. Longer waits belong to the state machine.
_DEFAULT = Config(
    connect_timeout=2, read_timeout=6, retries={"mode": "standard", "total_max_attempts": 3}, max_pool_connections=32
)

ClientFactory = Callable[..., Any]
"""Takes what `real_client` does."""


@dataclass(frozen=True)
class Credentials:
    """Those of an assumed role."""

    role: str
    key_id: str
    secret: str = field(repr=False)
    token: str = field(repr=False)


class _ModelFiles(JSONFileLoader):
    def load_file(self, file_path: str) -> Any:
        """A first client reads 2 MB of JSON, over which botocore's parser takes twice as long."""
        if (plain := Path(f"{file_path}.json")).is_file():
            return from_json(plain.read_bytes())
        if (packed := Path(f"{file_path}.json.gz")).is_file():
            return from_json(gzip.decompress(packed.read_bytes()))
        return None


class _ServiceModels(Loader):
    def list_available_services(self, type_name: str) -> list[str]:
        """botocore's own looks inside each of 400 folders, twice, on the way to a first client."""
        return [path.name for path in Path(self.BUILTIN_DATA_PATH).iterdir()]


_service_models = _ServiceModels(file_loader=_ModelFiles())


@cache
def _session() -> Session:
    """botocore's, since importing boto3 would add S3's transfer manager and multiprocessing to every cold start."""
    session = Session()
    session.register_component("data_loader", _service_models)
    return session


def real_client(service: str, config: Config, **keys: Any) -> Any:
    with loading():
        return _session().create_client(service, config=config, **keys)


_factory: ClientFactory = real_client
recent_answers: dict[Any, Any] = {}
"""Cached answers, which are dropped with the clients that got them."""
_clients: dict[tuple[str, Config | None, str | None], tuple[Credentials | None, Any]] = {}
_making = threading.Lock()  # Clients may be shared between threads, but not made by two at once.


def client(service: str, config: Config | None = None, credentials: Credentials | None = None) -> Any:
    """A shared client. `config`, a module constant of the caller's, is laid over the defaults."""
    key = (service, config, credentials.role if credentials else None)
    with _making:
        if key not in _clients or _clients[key][0] != credentials:
            made = _factory(service, _DEFAULT.merge(config) if config else _DEFAULT, **_keys(credentials))
            _clients[key] = credentials, made
        return _clients[key][1]


def _keys(role: Credentials | None) -> dict[str, str]:
    if not role:
        return {}
    return {"aws_access_key_id": role.key_id, "aws_secret_access_key": role.secret, "aws_session_token": role.token}


def use(factory: ClientFactory) -> None:
    """Make all further clients with `factory`."""
    global _factory
    with _making:
        _factory = factory
        _session.cache_clear()
        _clients.clear()
        recent_answers.clear()
