"""A real ClickHouse for the fleet's tests, and a proxy that stands for a bad network."""

import http.client
import http.server
import json
import os
import random
import sys
import threading
from contextlib import ExitStack, contextmanager

import pytest
from support import SOURCE

sys.path.append(str(SOURCE / "scripts"))
import fleet_server  # noqa: E402


class Fleet:
    def __init__(self, lab, servers):
        self.lab, self.servers = lab, servers
        self.url = servers[0].url
        self.option = f"--fleet={self.url}"
        lab.run("opfleet", "init", *(f"--server={server.url}" for server in servers))

    def run(self, command, *arguments, **options):
        return self.lab.run("opfleet", command, f"--server={self.url}", *arguments, **options)

    def push(self, host, *arguments, **options):
        return self.run("push", "--once", f"--host-name={host}", *arguments, **options)

    def report(self, *arguments, **options):
        return self.lab.report(self.option, *arguments, **options)

    def hosts(self):
        listed = json.loads(self.run("status", "--format=json").stdout)["hosts"]
        return {row["host"]: row for row in listed}


@contextmanager
def open_fleet(lab, shards=1):
    if not os.path.exists(fleet_server.PROGRAM):
        pytest.skip("needs clickhouse-server")
    with ExitStack() as stack:
        folders = [lab.folder / f"shard{number}" for number in range(shards)]
        yield Fleet(lab, [stack.enter_context(fleet_server.FleetServer(at)) for at in folders])


@contextmanager
def proxy(server, dropped_share=0, tls=None):
    """Passes each request on, and throws some of the replies away. It yields itself."""
    chance = random.Random(1)

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            headers = {key: value for key, value in self.headers.items() if key != "Expect"}
            behind = http.client.HTTPConnection("127.0.0.1", server.port)
            behind.request("POST", self.path, body, headers)
            reply = behind.getresponse()
            answer = reply.read()
            if b"INSERT" in self.path.encode() + body[:10] and chance.random() < dropped_share:
                front.dropped += 1
                self.close_connection = True
                return
            self.send_response(reply.status)
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as front:
        front.handle_error = lambda *_: None  # either side may be killed
        if tls:
            front.socket = tls.wrap_socket(front.socket, server_side=True)
        front.dropped = 0
        front.url = f"http{'s' if tls else ''}://127.0.0.1:{front.server_port}"
        threading.Thread(target=front.serve_forever, daemon=True).start()
        yield front
        front.shutdown()
