"""Line ends can be the fault on a node, so two texts that differ in them are not the same."""

import pytest
from playwright.sync_api import expect

from fleetdiff_web.rendering import url
from fleetdiff_web.views.pair import line_ends_apart, line_pairs
from tests.support.fleets import fleet, write_file
from tests.support.pages import Html, load

TEXT = "# tuning\nvm.swappiness = 1\n"


def test_two_nodes_whose_file_differs_in_line_ends(context, page):
    left, right = snapshots = fleet(1, 2)
    write_file([left], "/etc/sysctl.d/9.conf", TEXT)
    write_file([right], "/etc/sysctl.d/9.conf", TEXT.replace("\n", "\r\n"))
    load(context, snapshots)
    page.goto(url("/side-by-side", left=left["node"]["id"], right=right["node"]["id"], file="/etc/sysctl.d/9.conf"))
    expect(page.get_by_text("LF (Unix) in the first, and CR LF (Windows) in the second")).to_be_visible()
    expect(page.locator("mark")).to_have_text(["\\r", "\\r"])


@pytest.mark.parametrize(
    ("other", "said"),
    [
        (TEXT.replace("\n", "\r\n").encode(), "differ only in their line ends"),
        (TEXT.rstrip().encode(), "only one has a line break at its end"),
        (TEXT.encode("utf-16"), "in different encodings"),
    ],
)
def test_uploads_that_were_saved_differently(client, other, said):
    reply = client.post("/side-by-side", files={"first": ("a.conf", TEXT.encode()), "second": ("b.conf", other)})
    assert said in Html(reply.text).text


def test_equal_texts_and_other_words_are_not_put_down_to_line_ends():
    assert not line_pairs(TEXT, TEXT)
    assert not line_ends_apart(TEXT, TEXT)
    assert not line_ends_apart(TEXT, TEXT.replace("1\n", "2\r\n"))
