"""What the manual names exists, and what users build on is named."""

import re

import pytest

from fleetdiff.config.reading import load_config
from tests.support.docs import DOCS, PAGES, ROOT, blocks, spans
from tests.support.surface import command_surface, kept

# Flags of kubelet, systemctl and other programs, which the manual mentions outside a command line.
OTHER_PROGRAMS = {
    "--a", "--cluster-name", "--config-dir", "--hostname-override", "--kubelet-extra-args", "--max-pods",
    "--node-labels", "--password-file", "--secret-id", "--token",
}  # fmt: skip
FLAG = re.compile(r"(?<!\S)--?[a-zA-Z][\w-]*")


@pytest.fixture(scope="module")
def surface():
    return set(command_surface())


def command_lines(page):
    """Each use of our two programs, up to the end of its line or the next shell operator, without quoted text."""
    for code in (*blocks(page, "sh", "console", "yaml"), *spans(page)):
        code = re.sub(r"""'[^'\n]*'|"[^"\n]*"|\s#.*""", " TEXT ", code.replace("\\\n", " "))
        yield from re.findall(
            r"(?:^|[$|(]|&&|/bin/|\bsudo|\w=\S+\s|\s--\s)\s*(fleetdiff(?:-collector)? [^\n|;&)]*)", code, re.MULTILINE
        )


def unknown_words(line, surface):
    command, *words = line.split()
    if words[0] in ("COMMAND", "NAME", "cmdb", "--help"):  # stand-ins, and the source that a recipe adds
        return []
    while words and words[0][0] != "-" and any(f"{known} ".startswith(f"{command} {words[0]} ") for known in surface):
        command = f"{command} {words.pop(0)}"
    has_subcommands = any(re.match(rf"{command} \w", known) for known in surface)
    if has_subcommands and words:
        return words[:1]
    return [flag for flag in FLAG.findall(line) if flag != "--help" and f"{command} {flag}" not in surface]


def test_every_command_line_uses_commands_and_flags_that_exist(surface):
    lines = [(page, line) for page in PAGES for line in command_lines(page)]
    assert len(lines) > 100
    wrong = [
        f"{page.relative_to(ROOT)}: {word} in {line}" for page, line in lines for word in unknown_words(line, surface)
    ]
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize(
    ("line", "word"),
    [("fleetdiff diff snapshots --zone a", "--zone"), ("fleetdiff waiver give", "give"), ("fleetdiff dif", "dif")],
)
def test_a_wrong_command_line_is_noticed(surface, line, word):
    assert unknown_words(line, surface) == [word]


def test_every_flag_that_a_sentence_names_exists(surface):
    known = {flag for line in surface for flag in FLAG.findall(line)} | OTHER_PROGRAMS | {"--help"}
    named = [(page, span) for page in PAGES for span in spans(page) if span.startswith("--")]
    wrong = [f"{page.relative_to(ROOT)}: {span}" for page, span in named if not set(FLAG.findall(span)) <= known]
    assert not wrong, "\n".join(wrong)


def test_every_example_of_fleetdiff_toml_loads(tmp_path):
    examples = [text for page in PAGES for text in blocks(page, "toml")]
    assert len(examples) > 10
    for text in examples:
        (tmp_path / "fleetdiff.toml").write_text(text)
        load_config(tmp_path / "fleetdiff.toml")


def test_every_config_key_is_documented():
    page = DOCS / "reference/configuration.md"
    documented = set(re.findall(r"\w+", " ".join([*spans(page), *blocks(page, "toml")])))
    keys = [line for line in kept() if line.startswith("toml ") and "=" not in line]
    assert sorted(key for key in keys if re.findall(r"\w+", key)[-1] not in documented) == []


def test_every_metric_is_documented():
    documented = {span.removesuffix("_total") for span in spans(DOCS / "reference/metrics.md")}
    assert {line.split()[2] for line in kept() if line.startswith("metric ")} - documented == set()
