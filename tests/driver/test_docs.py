"""The documents that are made from the product stay up to date."""

import pytest
from harness import ROOT, run


@pytest.mark.parametrize(
    ("subject", "page"), [("m1", "registers"), ("v3", "registers"), ("operators", "operators")]
)
def test_a_page_holds_what_inspect_prints(subject, page):
    assert run("inspect", subject).stdout.strip() in (ROOT / f"docs/{page}.md").read_text()
