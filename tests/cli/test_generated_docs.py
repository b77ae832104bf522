import pytest

from scripts.write_docs import PAGES, current


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_is_current(page):
    assert page.read_text("utf-8") == current(page), "Run: python scripts/write_docs.py"
