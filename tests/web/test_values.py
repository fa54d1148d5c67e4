from fleetdiff.model.listings import ComparedCell
from fleetdiff_collector.userdata import unwrap
from fleetdiff_web.views.grid import Column, cells_of
from fleetdiff_web.views.pair import line_pairs
from fleetdiff_web.views.user_data import as_text
from fleetdiff_web.views.values import MOST_CHARACTERS, show

SHARED = "alpha beta " * 100


def styled(shown, style):
    return [text for text, own in shown.pieces if own == style]


def test_the_shared_part_is_folded_and_the_whole_value_is_still_there():
    value = f"{SHARED}needle {SHARED}"
    shown = show(value, [f"{SHARED}common {SHARED}"])
    assert styled(shown, "mark") == ["needle"]
    assert len(styled(shown, "cut")) == 2
    assert "".join(text for text, _ in shown.pieces) == value


def test_an_invisible_difference_is_spelled_out():
    [marked] = styled(show("on\x1b", ["on"]), "mark")
    assert marked.isprintable()


def test_a_long_difference_is_never_folded():
    shown = show("x" * 2000, ["y" * 2000])
    assert shown.pieces == (("x" * 2000, "mark"),)


def test_a_huge_value_keeps_its_difference_and_says_what_is_left_out():
    shared = SHARED * 100
    shown = show(f"{shared}needle", [f"{shared}common"])
    assert styled(shown, "mark") == ["needle"]
    assert sum(len(text) for text, _ in shown.pieces) <= MOST_CHARACTERS
    assert shown.left_out > 100_000


def test_only_a_clear_minority_is_odd():
    def odd(*values):
        return [
            cell.odd for cell in cells_of([Column("")] * len(values), [ComparedCell.of((each, 1)) for each in values])
        ]

    assert odd("a", None, "a") == [False, True, False]
    assert odd("a", "b") == [False, False]


def test_lines_are_paired_with_their_numbers():
    changed = [pair for pair in line_pairs("a\nb\nc\n", "new\na\nb\nC\n") if pair.stands_out]
    assert [(pair.key, pair.left, pair.right) for pair in changed] == [
        ("- / 1", None, "new"),
        ("3 / 4", "c", "C"),
    ]


def test_user_data_of_several_parts_is_offered_as_it_unwraps():
    parts = [
        {"content_type": "text/cloud-config", "text": "packages: [café]\n", "merge_type": "list(append)"},
        {"content_type": "text/x-shellscript", "text": "#!/bin/sh\nFrom here\n"},
    ]
    assert unwrap(as_text(parts).encode()) == parts
    assert unwrap(as_text(parts[1:]).encode()) == parts[1:]
