"""A request as the server saw it, in terms that no protocol owns."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple


@dataclass
class Block:
    kind: str
    """`tool` (a definition), `text`, `thinking`, `redacted`, `call` or `result`."""
    text: str = ""
    id: str | None = None
    name: str = ""
    arguments: Any = None
    """A call's arguments, or a tool's schema."""
    failed: bool = False
    signature: str = ""
    cache_point: bool = False

    def content(self):
        """What the model reads of it. Cache markers and the order of keys are no part of that."""
        arguments = "" if self.arguments is None else json.dumps(self.arguments, sort_keys=True)
        words = (self.id or "", self.name, self.text, arguments, "error" * self.failed)
        return " ".join(filter(None, words)).encode(errors="surrogatepass")


class Message(NamedTuple):
    role: str
    blocks: list[Block]


class Prefix(NamedTuple):
    """All of a request up to and including `block`."""

    block: Block | None = None
    digest: str = ""
    size: int = 0

    def then(self, role, block):
        content = block.content()
        digest = hashlib.sha256(f"{self.digest} {role} {block.kind} ".encode() + content).hexdigest()
        return Prefix(block, digest, self.size + len(content))

    @property
    def tokens(self):
        return self.size // 4


@dataclass
class Tokens:
    input_tokens: int = 0
    """All input, cached or not."""
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    @property
    def uncached_tokens(self):
        return self.input_tokens - self.cache_read_tokens - self.cache_write_tokens


@dataclass
class Seen:
    protocol: str
    model: str
    body: dict = field(repr=False)
    tool_blocks: list[Block]
    system_blocks: list[Block]
    messages: list[Message]
    tool_choice: str
    """`auto`, `none`, `any`, or the name of the tool that is forced."""
    max_tokens: int | None
    effort: str | None = None
    sampling: bool = False
    model_id: str = ""
    """As it was requested. Behind an application inference profile, `model` differs."""
    headers: dict = field(default_factory=dict, repr=False)
    usage: Tokens = field(default_factory=Tokens)
    """What was charged: nothing, if the request was refused or met a fault."""

    @property
    def system(self):
        return "\n".join(block.text for block in self.system_blocks)

    @property
    def tools(self):
        """Each tool's schema, by its name."""
        return {block.name: block.arguments for block in self.tool_blocks}

    @property
    def position(self):
        """How many replies the conversation already holds."""
        return sum(message.role == "assistant" for message in self.messages)

    @property
    def first_text(self):
        return _text(self.messages[0])

    @property
    def last_text(self):
        return _text(self.messages[-1])

    @property
    def last_results(self):
        """Each has `.text` and `.failed`. OpenAI's protocols have no such flag, so there it is always false."""
        return [block for block in self.messages[-1].blocks if block.kind == "result"]

    @cached_property
    def prefixes(self):
        """One for each block, in the order that Claude reads them."""
        prefixes = [Prefix()]
        for role, blocks in [("tools", self.tool_blocks), ("system", self.system_blocks), *self.messages]:
            for block in blocks:
                prefixes.append(prefixes[-1].then(role, block))
        return prefixes


def _text(message):
    return "\n".join(block.text for block in message.blocks if block.kind == "text")


def joined(messages):
    """Neighbours with one role as one turn."""
    turns = []
    for role, blocks in messages:
        if turns and turns[-1].role == role:
            turns[-1].blocks.extend(blocks)
        else:
            turns.append(Message(role, list(blocks)))
    return turns
