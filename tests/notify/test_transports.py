import re
import time

import pytest
from standardwebhooks.webhooks import Webhook

from fleetdiff.notify.destination_spec import DestinationSpec
from fleetdiff.notify.transport import DeliveryError, Network
from fleetdiff.notify.transports import mail, slack, webhook
from tests.support.digests import HOSTILE, digest
from tests.support.receivers import SIGNING_SECRET, HttpReceiver, hook, smtp_server, tls_pair

DIGEST = digest()


def send(digest, destination, network):
    destination.transport().send(digest, "msg_1", network)


def loopback(host):
    return ["127.0.0.1"]


def mail_to(mailbox, **fields):
    addresses = {"to": ["oncall@example.com", "team@example.com"], "sender": "fleetdiff <fleetdiff@example.com>"}
    return DestinationSpec(name="mail", kind="email", host="mail.example.com", port=mailbox.port, **addresses, **fields)


@pytest.fixture
def receiver():
    with HttpReceiver() as receiver:
        yield receiver


def test_a_webhook_verifies_with_the_reference_library(receiver):
    send(DIGEST, hook(receiver.url), Network())
    (request,) = receiver.requests
    event = Webhook(SIGNING_SECRET).verify(request.body, request.headers)
    assert request.headers["webhook-id"] == "msg_1"
    assert (event["type"], event["data"]["new"][0]["id"]) == ("fleetdiff.report", "f0")


def test_a_large_report_is_cut_to_what_receivers_take_and_says_so():
    large = digest("<&>" * 2000, count=300)
    assert len(webhook.payload(large)) <= 20_000
    assert b'"counts":{"new":300' in webhook.payload(large)
    assert len(slack.payload(large)) <= 12_000
    assert b"of 300)" in slack.payload(large)


def test_the_connection_goes_to_the_checked_address_and_verifies_the_name():
    server_tls, client_tls = tls_pair("hooks.example.com")
    asked = []
    network = Network(resolve=lambda host: asked.append(host) or ["127.0.0.1"], tls=client_tls)
    with HttpReceiver(tls=server_tls) as receiver:
        send(DIGEST, hook(f"https://user:pass@hooks.example.com:{receiver.port}/in?key=1"), network)
        with pytest.raises(DeliveryError, match="certificate is not trusted"):
            send(DIGEST, hook(f"https://other.example.com:{receiver.port}/in"), network)
    (request,) = receiver.requests
    assert asked == ["hooks.example.com", "other.example.com"]
    assert (request.path, request.headers["host"]) == ("/in?key=1", f"hooks.example.com:{receiver.port}")
    assert request.headers["authorization"] == "Basic dXNlcjpwYXNz"


def test_a_redirect_is_not_followed(receiver):
    with HttpReceiver() as elsewhere:
        receiver.replies.append((307, {"Location": elsewhere.url}, b""))
        with pytest.raises(DeliveryError, match="redirect") as failure:
            send(DIGEST, hook(receiver.url), Network())
    assert not failure.value.retry
    assert elsewhere.requests == []


def test_a_receiver_that_drips_its_answer_is_cut_off(receiver):
    def drip(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
        while True:
            handler.wfile.write(b"a")
            time.sleep(0.05)

    receiver.replies.append(drip)
    with pytest.raises(DeliveryError, match="in time") as failure:
        send(DIGEST, hook(receiver.url), Network(timeout_seconds=0.5))
    assert failure.value.retry


@pytest.mark.parametrize(("status", "retry"), [(400, False), (403, False), (404, False), (429, True), (503, True)])
def test_slack_errors_are_named_without_the_url(receiver, status, retry):
    receiver.replies.append((status, {}, b"channel_not_found"))
    with pytest.raises(DeliveryError, match=f"{status} channel_not_found") as failure:
        send(DIGEST, DestinationSpec(name="s", kind="slack", url=receiver.url), Network())
    assert failure.value.retry is retry
    assert "s3cr3t" not in str(failure.value)


def test_a_nodes_text_reaches_slack_only_as_plain_text(receiver):
    send(digest(HOSTILE), DestinationSpec(name="s", kind="slack", url=receiver.url), Network())
    sent = receiver.requests[0].json
    texts = [text for block in sent["blocks"] for text in block.get("elements", [block.get("text")]) if text]
    carrying = [text for text in texts if re.search("channel|here|bold|script", text["text"])]
    assert {text["type"] for text in carrying} == {"plain_text"}
    assert not any("<" in text["text"] or "\nBcc" in text["text"] for text in carrying)
    assert "channel" not in sent["text"]
    assert all(text["verbatim"] for text in texts if text["type"] == "mrkdwn")


@pytest.mark.parametrize(("tls", "option"), [("starttls", "tls_context"), ("implicit", "ssl_context")])
def test_mail_goes_encrypted_as_text_and_html(tls, option):
    server_tls, client_tls = tls_pair("mail.example.com")
    with smtp_server(**{option: server_tls}, auth_require_tls=tls == "starttls") as mailbox:
        destination = mail_to(mailbox, tls=tls, username="fleetdiff", password="right-password")
        send(DIGEST, destination, Network(loopback, client_tls))
    (sent,) = mailbox.mails
    assert (mailbox.encrypted, mailbox.logins) == ([True], [("fleetdiff", "right-password")])
    assert sent["Message-ID"] == "<msg_1@example.com>"
    assert all("another swappiness" in sent.get_body((form,)).get_content() for form in ("plain", "html"))


@pytest.mark.parametrize(
    ("host_name", "greeting"),
    [
        ("ip-10-0-0-7.ec2.internal", "ip-10-0-0-7.ec2.internal"),
        ("fleetdiff-7d9f8-x2k4q", "[127.0.0.1]"),
        ("localhost.localdomain", "[127.0.0.1]"),
        ("under_score.example.com", "[127.0.0.1]"),
        ("10.0.0.7", "[127.0.0.1]"),
    ],
)
def test_mail_greets_with_a_full_name_or_an_address_literal(monkeypatch, host_name, greeting):
    server_tls, client_tls = tls_pair("mail.example.com")
    with smtp_server(tls_context=server_tls) as mailbox:
        monkeypatch.setattr("socket.gethostname", lambda: host_name)
        for tls in ("none", "starttls"):
            send(DIGEST, mail_to(mailbox, tls=tls), Network(loopback, client_tls))
    assert mailbox.greetings == [greeting] * 2


def test_an_ipv6_greeting_is_tagged_and_has_no_scope():
    assert mail.greeting("pod", "fd00::7%eth0") == "[IPv6:fd00::7]"


def test_no_mail_or_password_is_sent_if_starttls_is_missing_or_untrusted():
    login = {"username": "fleetdiff", "password": "right-password"}
    for options, cause in [
        ({}, "does not offer STARTTLS"),
        ({"tls_context": tls_pair("mail.example.com")[0]}, "trusted"),
    ]:
        with smtp_server(**options) as mailbox, pytest.raises(DeliveryError, match=cause):
            send(DIGEST, mail_to(mailbox, **login), Network(loopback))
        assert (mailbox.raw, mailbox.logins) == ([], [])


def test_a_refused_recipient_is_named_and_the_others_are_not_mailed_again():
    with smtp_server() as mailbox, pytest.raises(DeliveryError, match=r"team@example.com \(550\)") as failure:
        mailbox.unknown.add("team@example.com")
        send(DIGEST, mail_to(mailbox, tls="none"), Network(loopback))
    assert (len(mailbox.raw), failure.value.retry) == (1, False)


@pytest.mark.parametrize(
    "text", [HOSTILE, "=?utf-8?q?x=0D=0ABcc:_other@example.com?=", "a\u2028Bcc: é\x85b\r\n\r\n.\r\n"]
)
def test_a_nodes_text_adds_no_mail_header(text):
    with smtp_server() as mailbox:
        for each in (DIGEST, digest(text)):
            send(each, mail_to(mailbox, tls="none"), Network(loopback))
    plain, hostile = mailbox.mails
    assert hostile.keys() == plain.keys()
    assert "Bcc" in hostile["Subject"] and hostile["Subject"].isprintable()
    assert "<script>" not in hostile.get_body(("html",)).get_content()
