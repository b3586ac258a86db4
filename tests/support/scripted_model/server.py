"""The server itself."""

import json
import threading
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.support.scripted_model import chat, claude, converse, messages, responses, rules
from tests.support.scripted_model.cache import PromptCache
from tests.support.scripted_model.control_plane import ControlPlane
from tests.support.scripted_model.seen import Block
from tests.support.scripted_model.turns import Fault, Turn, say, turn

_PROTOCOLS = {"converse": converse, "messages": messages, "completions": chat, "responses": responses}


class ScriptedModel:
    key = "scripted-model-key"

    def __init__(self):
        self.respond = lambda seen: say("Nothing is scripted.")
        """Takes a `Seen`, and gives a turn or anything that `fail_next` takes."""
        self.delay = 0.0
        self.requests = []
        self.refusals = []
        """The message of each 400 that a request earned."""
        self.control_plane = ControlPlane()
        self._faults = []
        self._cache = PromptCache()
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def env(self):
        return {
            "AWS_ENDPOINT_URL_BEDROCK": self.url,
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": self.url,
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": self.key,
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": self.key,
        }

    def script(self, *turns):
        """Every conversation gets the turn at its own position, and the last one from there on."""
        self.respond = lambda seen: turns[min(seen.position, len(turns) - 1)]

    def fail_next(self, *faults):
        """One request each: a status, a `Fault`, bytes to send as a 200, or `garbage`, `drop` or `hang`."""
        self._faults.extend(faults)

    def reset(self):
        """Forget requests, refusals, faults and cached prompts, so that tests can share one server."""
        self.requests, self.refusals, self._faults, self._cache, self.delay = [], [], [], PromptCache(), 0.0
        self.control_plane = ControlPlane()

    def answer(self, path, headers, raw):
        """A status, headers and a body, or None to close the connection."""
        protocol = _PROTOCOLS.get(path.rpartition("/")[2])
        if protocol is None:
            return messages.error(Fault(404, f"Nothing is served at {path}."))
        try:
            body = json.loads(raw)
            json.dumps(body, ensure_ascii=False, allow_nan=False).encode()  # Fails on NaN and on lone surrogates.
            seen = protocol.read(path, body)
        except (ValueError, LookupError, TypeError) as error:
            return self._refuse(protocol, f"The request body is not valid: {error!r}")
        seen.headers = headers
        seen.model_id, seen.model = seen.model, self.control_plane.model_behind(seen.model)
        self.requests.append(seen)
        if complaint := rules.complaint(seen):
            return self._refuse(protocol, complaint)
        with self._lock:
            fault = self._faults.pop(0) if self._faults else None
        outcome = self.respond(seen) if fault is None else fault
        self._closed.wait(self.delay)
        return self._reply(protocol, seen, outcome) if isinstance(outcome, Turn) else self._fail(protocol, outcome)

    def _refuse(self, protocol, complaint):
        self.refusals.append(complaint)
        return protocol.error(Fault(400, complaint))

    def _reply(self, protocol, seen, scripted):
        blocks = _written(seen, scripted)
        with self._lock:
            seen.usage = self._cache.charge(seen, blocks)
        stop = scripted.stop or ("calls" if any(block.kind == "call" for block in blocks) else "done")
        return 200, {}, protocol.write(seen, blocks, protocol.STOPS.get(stop, stop))

    def _fail(self, protocol, fault):
        match fault:
            case int():
                return protocol.error(Fault(fault))
            case Fault():
                return protocol.error(fault)
            case bytes():
                return 200, {}, fault
            case "garbage":
                return 200, {}, b'{"content": [{"ty\xff<html>'
            case "hang":
                self._closed.wait()
                return None
            case "drop":
                return None
        raise ValueError(f"{fault!r} is neither a turn nor a fault")


def _written(seen, scripted):
    """The turn's blocks, with an id for each call and a signature for each thought."""
    thoughts = ("thinking", "redacted")
    if claude.thinks(seen.model) and not any(block.kind in thoughts for block in scripted.blocks):
        scripted = turn(Turn((Block("thinking"),)), scripted)
    prefix, blocks = seen.prefixes[-1], []
    for index, block in enumerate(scripted.blocks):
        if block.kind == "call" and block.id is None:
            block = replace(block, id=f"toolu_{seen.position}_{index}")
        if block.kind != "text" or block.text.strip():  # Blank text cannot be sent back, so nothing is bound to it.
            prefix = prefix.then("assistant", block)
        blocks.append(replace(block, signature=claude.signature(prefix)) if block.kind in thoughts else block)
    return blocks


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024  # Benchmarks connect 200 runs at once.


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # A client that gave up, or was killed.
            super().handle()

    def do_GET(self):
        self._send(*self.server.model.control_plane.answer(urlsplit(self.path).path))

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        sent_headers = {name.lower(): value for name, value in self.headers.items()}
        answer = self.server.model.answer(urlsplit(self.path).path, sent_headers, raw)
        if answer is None:
            self.close_connection = True
            return
        self._send(*answer)

    def _send(self, status, headers, body):
        payload = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(payload), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *_):
        pass
