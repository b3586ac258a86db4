"""Jinja's set-up, and the templates' bytecode, which the layer's build writes by running this module.

Compiling a page's templates is a fifth of its cold start, and Lambda has nowhere to keep the result. The build has the
layer's wheels for another processor, so this module may import nothing but Jinja.
"""

from hashlib import sha256
from pathlib import Path
from typing import Any, NoReturn

import jinja2
from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined, nodes
from jinja2.bccache import Bucket

_TEMPLATES = Path(__file__).parent / "templates"
_BYTECODE = Path(__file__).parent / "__pycache__" / "templates"
_OPTIONS: dict[str, Any] = {"autoescape": True, "trim_blocks": True, "lstrip_blocks": True}


class _Bytecode(FileSystemBytecodeCache):
    """Jinja ignores an entry whose template has changed, or that another version of Python wrote."""

    def get_cache_key(self, name: str, filename: str | None = None) -> str:
        """Without the file's path, which differs between the build and Lambda."""
        return sha256(f"{name} {jinja2.__version__} {_OPTIONS}".encode()).hexdigest()


class _ReadOnlyBytecode(_Bytecode):
    def dump_bytecode(self, bucket: Bucket) -> None:
        pass


def environment() -> Environment:
    return _environment(_ReadOnlyBytecode(str(_BYTECODE)))


def compile_templates() -> None:
    _BYTECODE.mkdir(parents=True, exist_ok=True)
    templates = _environment(_Bytecode(str(_BYTECODE)))
    for name in templates.list_templates(["html"]):
        for used in templates.parse((_TEMPLATES / name).read_text(encoding="utf-8")).find_all(nodes.Filter):
            templates.filters.setdefault(used.name, _filter_of_the_console)
        templates.get_template(name)


def _environment(bytecode: _Bytecode) -> Environment:
    loader = FileSystemLoader(_TEMPLATES)
    return Environment(loader=loader, bytecode_cache=bytecode, undefined=StrictUndefined, **_OPTIONS)


def _filter_of_the_console(*_: object, **__: object) -> NoReturn:
    """Jinja asks only that a filter exists. It tries one on constants, and after this leaves the call to the page."""
    raise nodes.Impossible


if __name__ == "__main__":
    compile_templates()
