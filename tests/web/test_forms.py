"""Each form: send it, see what was stored, then see a refusal."""

import gzip
import json

import pytest

from fleetdiff.demo.setup import KUBELET_URL, MIRROR_URL
from fleetdiff.notify import archive, destinations, outbox, schedules
from fleetdiff.service import baselines, rollouts, tokens, waivers
from fleetdiff.store.history import records
from tests.support.pages import Html, load, read
from tests.support.postgres import free_port


@pytest.fixture
def send(client):
    def send(address, status=200, files=None, **fields):
        reply = client.post(address, data=fields, files=files)
        page = Html(reply.text)
        assert reply.status_code == status, page.text[:800]
        return page

    return send


def typed(page):
    return {own["name"]: own.get("value") for tag, own in page.tags if tag == "input"}


def test_a_refused_waiver_says_why_and_keeps_what_was_typed(send, alarms, context):
    page = send(f"/findings/{alarms['drift'].id}/waive", 422, reason="Until Friday", expires_at="2020-01-01")
    assert "has passed" in page.text
    assert typed(page)["reason"] == "Until Friday"
    assert waivers.list_waivers(context) == []


def test_waive_facts_by_key_and_end_it(send, nodes, context):
    page = send("/waivers", facts="bootstrap.url.*,bootstrap.var.*", reason="Mirror trial", expires_at="2026-04-01")
    [waiver] = waivers.list_waivers(context)
    assert waiver.facts == ["bootstrap.url.*", "bootstrap.var.*"]
    assert "Mirror trial" in page.text
    assert "Nothing is waived" in send("/waivers/revoke", id=waiver.id).text


def test_declare_and_end_a_staged_rollout(send, nodes, context):
    form = {"name": "march", "environment": "train", "deadline": "2026-03-09T12:00"}
    assert "nowhere" in send("/rollouts", 404, first="nowhere", **form).text
    send("/rollouts", first="us-east-1a, us-east-1c", **form)
    assert [each.first for each in rollouts.list_rollouts(context)] == [["us-east-1a", "us-east-1c"]]
    assert "Any group" in send("/rollouts?edit=march", first="", **form).text
    send("/rollouts/end", rollout="march")
    assert rollouts.list_rollouts(context) == []


def test_a_baseline_shows_the_change_that_reached_every_zone(send, client, nodes, context, clock):
    assert "No change since today" in send("/baselines", name="today", place='["train", "us-east-1c"]').text
    clock.advance(minutes=5)
    for node in nodes:
        node.sysctls["net.core.somaxconn"] = "77"
    load(context, (node.snapshot(clock.now) for node in nodes))
    assert "sysctl.net.core.somaxconn" in read(client, "/baseline?name=today").text
    send("/baselines", 422, name="other", place="nonsense")
    send("/baselines/delete", baseline="today")
    assert [each.name for each in baselines.list_baselines(context)] == ["known-good"]


def test_the_preflight_form_stops_the_obvious_fix(send, nodes, clock):
    script = nodes[1].snapshot(clock.now)["sections"]["bootstrap"]["user_data"][0]["text"].replace("\n", "\r\n")
    form = {"environment": "train", "zone": "us-east-1b"}
    text = send("/preflight", user_data=script.replace(MIRROR_URL, KUBELET_URL), **form).text
    assert "Do not deploy" in text
    assert "ecs.service will start" in text
    assert "Nothing speaks against" in send("/preflight", user_data=script, **form).text
    assert "blank line" in send("/preflight", user_data="\r\n" + script, **form).text
    assert "Give the user data or the image" in send("/preflight", 422, **form).text


def test_a_token_is_shown_once_and_can_be_revoked(send, client, context):
    shown = tokens.TOKEN_SHAPE.search(send("/tokens", name="ci", scope="read", lifetime="30 days").text)
    bearer = {"Authorization": f"Bearer {shown[0]}"}
    assert client.get("/", headers=bearer).status_code == 200
    assert shown[0] not in read(client, "/tokens").text
    send("/tokens/revoke", id=shown[1])
    assert client.get("/", headers=bearer).status_code == 401
    assert "token.revoke" in read(client, "/audit").text


def test_a_recorded_deploy_shows_among_the_changes(send, nodes, context, clock):
    clock.advance(seconds=3)
    assert "New kernel" in send("/changes?environment=train", title="New kernel", zone="us-east-1a").text
    assert records.list_deploys(context.db)[0].zone == "us-east-1a"


def test_a_schedule_is_saved_edited_previewed_sent_and_deleted(send, client, nodes, context):
    assert typed(send("/schedules", 422, name="daily", cron="often"))["cron"] == "often"
    send("/schedules", name="daily", cron="0 8 * * *", timezone="Europe/Berlin", environments="train, web*")
    saved = schedules.get_schedule(context, "daily")
    assert (saved.environments, saved.critical_at_once) == (["train", "web*"], False)
    assert typed(read(client, "/schedules?edit=daily"))["environments"] == "train, web*"
    assert "ecs.service" in read(client, "/schedules/preview?name=daily").text
    assert archive.list_kept(context, schedule="daily") == []
    send("/schedules/send", schedule="daily")
    [kept] = archive.list_kept(context, schedule="daily")
    assert client.get(f"/reports/{kept.id}/download?format=json").json()["schedule"] == "daily"
    send("/schedules/delete", schedule="daily")
    assert [each.name for each in schedules.list_schedules(context)] == ["mornings"]


def test_a_failing_delivery_shows_on_the_first_page_and_its_secret_nowhere(send, client, nodes, context):
    address = f"http://127.0.0.1:{free_port()}/hooks/s3cret"
    pages = [send("/destinations?kind=slack", name="chat", kind="slack", url=address)]
    pages += [send("/destinations/test", destination="chat")]
    assert "did not get through" in pages[-1].text
    send("/schedules", name="daily", cron="0 8 * * *", **{"destination:chat": "on"})
    send("/schedules/send", schedule="daily")
    outbox.run(context)
    assert "Reports are not getting through" in read(client, "/").text
    pages += [read(client, "/destinations?edit=chat"), read(client, "/deliveries"), read(client, "/audit")]
    assert "Retrying" in pages[-2].text
    send("/deliveries/retry", id=outbox.list_deliveries(context)[0].id)
    assert outbox.list_deliveries(context)[0].next_attempt_at <= context.now()
    assert not any("s3cret" in page.text + str(page.tags) for page in pages)
    send("/schedules/delete", schedule="daily")
    send("/destinations/delete", destination="chat")
    assert destinations.list_destinations(context) == []


def test_the_mail_form_says_its_choices_in_words_and_gives_examples(client):
    page = read(client, "/destinations?kind=email")
    assert "STARTTLS" in page.text and "implicit" not in page.text
    assert {own["name"]: own["placeholder"] for _, own in page.tags if "placeholder" in own}.items() >= {
        ("to", "oncall@example.com"),
        ("sender", "fleetdiff@example.com"),
        ("port", "By the encryption"),
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_two_uploaded_files_differ_by_meaning_however_they_were_saved(send, encoding):
    first, second = b'{"maxPods": 110, "a": 1}\n', '{\r\n"a": 1,\r\n"maxPods": 58}'.encode(encoding)
    text = send("/side-by-side", files={"first": ("a.json", first), "second": ("b.json", second)}).text
    assert "1 difference once parsed" in text


def test_two_uploaded_snapshots_are_compared_as_nodes(send, nodes, clock):
    first, second = (json.dumps(node.snapshot(clock.now)).encode() for node in nodes[:2])
    files = {"first": ("a.json", first), "second": ("b.json.gz", gzip.compress(second))}
    assert "bootstrap.url.kubelet" in send("/side-by-side", files=files).text


def test_an_upload_that_is_not_text_is_refused_by_name(send):
    files = {"first": ("a.txt", b"a"), "second": ("logo.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\xff")}
    assert "logo.png is not a text file" in send("/side-by-side", 422, files=files).text
