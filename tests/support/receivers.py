"""Real HTTP and SMTP servers on loopback, which keep what they are sent."""

import asyncio
import base64
import email
import email.policy
import json
import ssl
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from fleetdiff.notify.destination_spec import DestinationSpec
from tests.support.postgres import free_port

SIGNING_SECRET = "whsec_" + base64.b64encode(b"a signing key for tests only....").decode()


@dataclass
class Request:
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class HttpReceiver:
    """Answers 200, after using up `replies`: each is (status, headers, body), or a function of the handler."""

    def __init__(self, port=0, tls=None):
        self.requests, self.replies = [], []
        self.usual_reply = (200, {}, b"ok")
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                reply = receiver.replies.pop(0) if receiver.replies else receiver.usual_reply
                receiver.requests.append(Request(self.path, {k.lower(): v for k, v in self.headers.items()}, body))
                with suppress(OSError):
                    reply(self) if callable(reply) else self.answer(*reply)

            def answer(self, status, headers, body):
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(body)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}/hook/s3cr3t-path"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class Mailbox:
    """Accepts mail, after using up `replies` to DATA: each is a line, or a function to wait for first."""

    def __init__(self):
        self.port = free_port()
        self.raw, self.encrypted, self.logins, self.replies, self.unknown = [], [], [], [], set()
        self.greetings = []

    @property
    def mails(self):
        return [email.message_from_bytes(raw, policy=email.policy.default) for raw in self.raw]

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.unknown:
            return "550 no such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.greetings.append(session.host_name)
        self.raw.append(envelope.original_content)
        self.encrypted.append(server.transport.get_extra_info("ssl_object") is not None)
        reply = self.replies.pop(0) if self.replies else "250 OK"
        if callable(reply):
            await asyncio.to_thread(reply)
            return "250 OK"
        return reply

    def authenticate(self, server, session, envelope, mechanism, login):
        self.logins.append((login.login.decode(), login.password.decode()))
        return AuthResult(success=login.password == b"right-password", handled=False)


@contextmanager
def smtp_server(mailbox=None, **options):
    mailbox = mailbox or Mailbox()
    controller = Controller(
        mailbox,
        hostname="127.0.0.1",
        port=mailbox.port,
        server_hostname="mail.example.com",
        authenticator=mailbox.authenticate,
        ready_timeout=60,
        **options,
    )
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()


def tls_pair(name):
    """A server's context with a certificate for `name`, and a client's that trusts it."""
    authority = trustme.CA()
    server, client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.issue_cert(name).configure_cert(server)
    authority.configure_trust(client)
    return server, client


def hook(url, name="hook"):
    return DestinationSpec(name=name, kind="webhook", url=url, secret=SIGNING_SECRET)
