"""Loopback stand-ins, with faults to order, for Pyroscope with its limits and for a collector."""

import gzip
import re
import ssl
import threading
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from time import monotonic
from typing import Any, Callable, Iterator
from urllib.parse import parse_qsl, urlsplit

from harness import otlp

NAME = re.compile(r"([\w./-]+)\{((?:[\w.]+=[^,}]*,)*[\w.]+=[^,}]*)\}", re.ASCII)
SERVERS_LABELS = 3
PUSH_FAILED = "pushing IngestInput-pprof failed "


def varints(data: bytes) -> Iterator[int]:
    at = 0
    while at < len(data):
        value, at = read_varint(data, at)
        yield value


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1


def fields(data: bytes) -> dict[int, list[Any]]:
    found, at = defaultdict(list), 0
    while at < len(data):
        key, at = read_varint(data, at)
        value, at = read_varint(data, at)
        if key & 7 == 2:
            found[key >> 3].append(data[slice(at, at + value)])
            at += value
        else:
            found[key >> 3].append(value)
    return found


class Pprof:
    def __init__(self, packed: bytes):
        data = gzip.decompress(packed)
        top = fields(data)
        texts = [text.decode() for text in top[6]]
        types = [f"{texts[t[1][0]]}:{texts[t[2][0]]}" for t in map(fields, top[1][-1:] + top[11])]
        functions = {f[1][0]: texts[f[2][0]] for f in map(fields, top[5])}
        frames = {at[1][0]: functions[fields(at[4][0])[1][0]] for at in map(fields, top[4])}
        self.size, self.samples, self.type = len(data), len(top[2]), ":".join(types)
        self.start, self.duration = sum(top[9]), sum(top[10])
        self.stacks: Counter[tuple[str, ...]] = Counter()  # by the first column
        self.total = 0  # of the last
        self.most_labels = max((len(fields(sample)[3]) for sample in top[2]), default=0)
        for sample in map(fields, top[2]):
            values = list(varints(sample[2][0]))
            self.stacks[tuple(frames[id] for id in varints(sample[1][0]))[::-1]] += values[0]
            self.total += values[-1]


@dataclass
class Request:
    path: str
    query: dict[str, str]
    headers: Message
    profile: Any  # a Pprof, or a list of OtlpProfile
    time: float = field(default_factory=monotonic)

    @property
    def labels(self) -> dict[str, str]:
        match = NAME.fullmatch(self.query["name"])
        assert match, self.query["name"]
        pairs = [pair.split("=", 1) for pair in match[2].split(",")]
        assert len(dict(pairs)) == len(pairs) <= 27
        return dict(pairs)


@dataclass
class Reply:
    status: int = 200
    body: str = ""
    headers: dict[str, str] = field(default_factory=dict)


HANG = Reply(-1)
DISCONNECT = Reply(-2)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: "IngestServer"

    def do_POST(self) -> None:
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers["Content-Length"]))
        is_packed = self.headers["Content-Encoding"] == "gzip"
        profile = self.server.decode(gzip.decompress(body) if is_packed else body)
        reply = self.server.take(
            Request(url.path, dict(parse_qsl(url.query)), self.headers, profile)
        )
        if reply is HANG:
            self.server.closing.wait()
        if reply.status < 0:
            self.close_connection = True
            return
        self.send_response(reply.status)
        for name, value in {**reply.headers, "Content-Length": len(reply.body.encode())}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(reply.body.encode())

    def log_message(self, *arguments: Any) -> None:
        pass


class IngestServer(ThreadingHTTPServer):
    """Refuses connections until start(). `script` and then `fault` may answer in its place."""

    decode: Callable[[bytes], Any] = Pprof

    def __init__(self, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), Handler, bind_and_activate=False)
        self.server_bind()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script: list[Reply | None] = []
        self.fault: Callable[[Request], Reply | None] = lambda request: None
        self.requests: list[Request] = []
        self.accepted: list[Request] = []
        self.max_samples = 16000
        self.closing = threading.Event()
        self._thread = threading.Thread(target=self.serve_forever, args=(0.02,))

    def start(self, certificate: Path | None = None, checks_client: bool = False) -> "IngestServer":
        self.server_activate()
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            if checks_client:
                context.load_verify_locations(certificate)
                context.verify_mode = ssl.CERT_REQUIRED
            self.socket = context.wrap_socket(self.socket, server_side=True)
            self.url = self.url.replace("http:", "https:")
        self._thread.start()
        return self

    def server_close(self) -> None:
        self.closing.set()
        if self._thread.is_alive():
            self.shutdown()
        super().server_close()

    def take(self, request: Request) -> Reply:
        reply = (self.script.pop(0) if self.script else self.fault(request)) or self._judge(request)
        if reply.status == 200 and not reply.body:
            self.accepted.append(request)
        self.requests.append(request)
        return reply

    def _judge(self, request: Request) -> Reply:
        if not NAME.fullmatch(request.query["name"]) or request.query["format"] != "pprof":
            return Reply(400, "bad query")
        if request.profile.samples > self.max_samples:
            return Reply(422, PUSH_FAILED + "invalid_argument: max_profile_stacktrace_samples")
        if len(request.labels) + request.profile.most_labels + SERVERS_LABELS > 30:
            return Reply(422, PUSH_FAILED + "invalid_argument: max_label_names_per_series")
        if request.profile.size > 2 << 20:
            return Reply(429, PUSH_FAILED + "resource_exhausted: rate limit")
        return Reply()

    @property
    def stacks(self) -> Counter[tuple[str, ...]]:
        """What a query would give: it keeps one profile for each series and start."""
        kept = {
            (request.query["name"], request.profile.type, request.profile.start): request.profile
            for request in self.accepted
        }
        return sum((profile.stacks for profile in kept.values()), Counter())


class OtlpServer(IngestServer):
    decode = staticmethod(otlp.decode)

    def _judge(self, request: Request) -> Reply:
        return Reply()

    @property
    def stacks(self) -> Counter[tuple[str, ...]]:
        found: Counter[tuple[str, ...]] = Counter()
        for profile in (profile for request in self.accepted for profile in request.profile):
            for sample in profile.samples:
                found[sample.stack] += sample.value
        return found
