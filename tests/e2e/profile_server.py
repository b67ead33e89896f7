"""Stands in for Pyroscope or Parca on the loopback interface, and enforces its documented rules."""

import base64
import gzip
import json
import re
import socket
import struct
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pprof_file import numbers, parse

PATHS = {"pyroscope": "/push.v1.PusherService/Push", "parca": "/api/profiles/writeraw"}
NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")
MB = 1000 * 1000


class Refusal(Exception):
    def __init__(self, status, message):
        self.status, self.message = status, message


def need(condition, message, status=400):
    if not condition:
        raise Refusal(status, message)


def one(message, field):
    return message[field][-1] if message[field] else 0


class Profile:
    def __init__(self, raw):
        data = gzip.decompress(raw)
        top = parse(data)
        self.size, self.time_ns, self.period = len(data), one(top, 9), one(top, 12)
        self.strings = [text.decode() for text in top[6]]
        self.types = [self.strings[one(parse(entry), 1)] for entry in top[1]]
        mappings, locations, functions = ([parse(entry) for entry in top[n]] for n in (3, 4, 5))
        need(self.strings[0] == "" and top[11], "no empty string or period type")
        need(all(map(NAME.fullmatch, self.types)), "invalid sample type")
        for table in mappings, locations, functions:
            need([one(entry, 1) for entry in table] == list(range(1, len(table) + 1)), "bad ids")
        frames = []
        for location in locations:
            need(1 <= one(location, 2) <= len(mappings) and location[4], "a location is dropped")
            called = [functions[one(parse(line), 1) - 1] for line in location[4]]
            frames.append([self.strings[one(function, 2)] for function in called])
        self.samples = [self.read_sample(parse(entry), frames) for entry in top[2]]

    def read_sample(self, sample, frames):
        stack = [name for number in numbers(sample[1]) for name in frames[number - 1]]
        values = dict(zip(self.types, numbers(sample[2]), strict=True))
        need(any(values.values()) and min(values.values()) >= 0, "a sample is dropped")
        labels = [parse(label) for label in sample[3]]
        labels = {self.strings[one(pair, 1)]: self.strings[one(pair, 2)] for pair in labels}
        return tuple(reversed(stack)), values, labels


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def reply(self, status, text="{}", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(text.encode()), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def do_POST(self):
        server = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        server.requests.append((time.monotonic(), self.headers))
        scripted = server.script.pop(0) if server.script else None
        if scripted == "hang":
            server.closing.wait()
        elif scripted == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        if scripted in ("hang", "reset"):
            self.close_connection = True
            self.connection.close()
        elif scripted:
            self.reply(*scripted)
        else:
            try:
                server.accept(self.path, self.headers, body)
                self.reply(200)
            except Refusal as refusal:
                server.refusals.append(refusal.message)
                self.reply(refusal.status, json.dumps({"message": refusal.message}))


class ProfileServer(ThreadingHTTPServer):
    """`script` overrides the next requests: None, "hang", "reset" or (status, text, headers)."""

    def __init__(self, kind, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.kind = kind
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.script, self.requests, self.refusals = [], [], []
        self.authorization = self.tenant = None
        self.max_body, self.max_samples = 256 * MB, 16000
        self.stored = {}
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def accept(self, path, headers, body):
        need(path == PATHS[self.kind], "page not found", 404)
        need(headers["Authorization"] == self.authorization, "authentication error", 401)
        need(headers["X-Scope-OrgID"] == self.tenant, "no org id", 401)
        need(headers["Content-Type"] == "application/json", "unsupported type", 415)
        need(len(body) <= self.max_body, "request body too large", 413)
        for series in json.loads(body)["series"]:
            pairs = series["labels"]
            need(isinstance(pairs, dict) == (self.kind == "parca"), "wrong shape of labels")
            pairs = pairs["labels"] if self.kind == "parca" else pairs
            labels = {pair["name"]: pair["value"] for pair in pairs}
            need(len(labels) == len(pairs) and all(map(NAME.fullmatch, labels)), "invalid labels")
            need(NAME.fullmatch(labels.get("__name__", "")), "invalid metric name")
            for sample in series["samples"]:
                profile = Profile(base64.b64decode(sample["rawProfile"], validate=True))
                if self.kind == "pyroscope":
                    self.check_limits(labels, profile)
                need(profile.size <= 64 << 20, "message larger than max", 429)
                # Of two profiles in one series and millisecond, one is taken for a replica.
                self.stored[frozenset(labels.items()), profile.time_ns // 10**6] = profile

    def check_limits(self, labels, profile):
        age = time.time() - profile.time_ns / 1e9
        need(labels.get("service_name"), "service name is not provided")
        need(len(labels) <= 30 and max(map(len, labels.values())) <= 2048, "labels too long")
        need(-600 < age < 3600, "profile is outside of ingestion window")
        need(profile.size <= 4 << 20, "the profile exceeds the size limit")
        need(len(profile.samples) <= self.max_samples, "it exceeds the samples count limit")
        need(profile.size <= 2 * MB, "push rate limit exceeded", 429)
        series = {frozenset(sample[2].items()) for sample in profile.samples}
        need(len(series) <= 5000, "maximum active series limit exceeded", 429)

    def labels(self):
        (only,) = {labels for labels, _ in self.stored}
        return dict(only)

    def samples(self):
        return [sample for profile in self.stored.values() for sample in profile.samples]

    def totals(self, value="samples"):
        """{(process, root, ..., leaf): sum}, without the process if there is none."""
        sums = Counter()
        for stack, values, labels in self.samples():
            process = (labels["process"],) if "process" in labels else ()
            sums[process + stack] += values[value]
        return dict(sums)
