"""What stands between a node and the service, on loopback: a load balancer that records, and an HTTP proxy."""

import gzip
import json
import select
import socket
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


@dataclass
class Seen:
    path: str
    headers: dict
    size: int
    document: dict
    status: int = 0


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        relay = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        seen = Seen(self.path, dict(self.headers), len(body), json.loads(gzip.decompress(body)))
        answer = relay.answer(seen)
        if answer is None:
            path = httpx.URL(self.path).path
            reply = httpx.post(relay.upstream + path, content=body, headers=seen.headers, timeout=60, trust_env=False)
            answer = reply.status_code, {}, reply.content
        seen.status, headers, content = answer
        relay.seen.append(seen)
        self.send_response(seen.status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def do_CONNECT(self):
        self.server.seen.append(Seen(self.path, dict(self.headers), 0, {}))
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as upstream:
            self.send_response(200)
            self.end_headers()
            other = {upstream: self.connection, self.connection: upstream}
            while ready := select.select(list(other), [], [], 30)[0]:
                data = ready[0].recv(65536)
                if not data:
                    return
                other[ready[0]].sendall(data)


class Relay(ThreadingHTTPServer):
    """Passes requests to `upstream`, unless `answer(seen)` returns (status, headers, body). Also tunnels CONNECT."""

    def __init__(self, upstream=None, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = upstream
        self.seen = []
        self.answer = lambda seen: None
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def calls(self):
        return [(seen.path.rpartition("/")[2], seen.status) for seen in self.seen]

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
