import re
import subprocess
from itertools import pairwise

from tests.support.docs import DOCS, PAGES, ROOT, tokens


def anchors(page):
    headings = (inside.content for token, inside in pairwise(tokens(page)) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    targets = (token.attrs.get("href") or token.attrs.get("src") for token in tokens(page))
    return [target for target in targets if target and not re.match(r"https?://", target)]


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_and_anchor_leads_somewhere():
    broken = [
        f"{page.relative_to(ROOT)}: {link}" for page in PAGES for link in links(page) if not leads_somewhere(link, page)
    ]
    assert not broken, "\n".join(broken)


def test_the_index_lists_every_page():
    listed = {DOCS / link.partition("#")[0] for link in links(DOCS / "README.md")}
    assert set(DOCS.rglob("*.md")) - listed == {DOCS / "README.md"}


def test_every_page_that_code_or_a_deploy_file_names_exists():
    places = ["collector", "service", "web", "migrations", "deploy", "docker-compose.yml", "Dockerfile", "Makefile"]
    search = ["grep", "-rIohE", r"\bdocs/[a-z/-]+\.md(#[a-z-]+)?", "--exclude-dir=*.egg-info", *places]
    named = set(subprocess.check_output(search, cwd=ROOT, text=True).split())
    assert [link for link in named if not leads_somewhere(link, ROOT / "README.md")] == []
