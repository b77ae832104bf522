import html
import json
import re
import shutil
import subprocess
import sys
from datetime import date

import numpy as np
import polars as pl
import pytest

from fastevals import InputError
from fastevals.results import report
from fastevals.results.report.curves import thinned
from tests.results.handmade import confusion, hostile, result, shops

MARKUP = '</script><img src=x onerror="document.title=1">$\\bad{$ {{7*7}}\x1b'
NINE = ("accuracy", "balanced_accuracy", "precision", "recall", "fpr", "f1", "mcc", "gini", "ks")
OFFLINE = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")


def page_of(made):
    return report.render(made).decode()


def in_browser(folder, page, script=None):
    """The page once its scripts have run, or what `script` then returns."""
    if script:
        # The page's policy would refuse the test's own script.
        page = re.sub(r'<meta http-equiv="Content-Security-Policy"[^>]*>', "", page)
        page += f"<script>document.title = JSON.stringify((() => {{ {script} }})())</script>"
    path = folder / "page.html"
    path.write_text(page)
    profile = f"--user-data-dir={folder / 'profile'}"
    command = ["chromium", *OFFLINE, profile, "--dump-dom", path.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    return json.loads(html.unescape(re.search("<title>(.*?)</title>", dom)[1])) if script else dom


@pytest.fixture(scope="module")
def large_page():
    return page_of(result(metrics=shops(5000, NINE, ("new", "old"))))


def test_the_verdict_comes_first_and_only_what_the_run_holds_follows():
    gate = {"rule": "recall>=0.95", "verdict": "fail"}
    page = page_of(result(metrics=[{}], confusion=confusion(8, 2, 1, 9), gates=[gate]))
    assert '<meta name="generator" content="fastevals">' in page[:1024]
    assert page.index("A gate fails") < page.index("<section")
    topics = re.findall(r'<a href="#panel-\d+">(.*?)</a>', page)
    assert topics == ["Gates", "Metrics", "Confusion", "Rows", "Run"]


def test_the_page_refers_to_nothing_outside():
    page = page_of(hostile("plain"))
    assert "<svg" in page
    assert not re.search(r'https?:|src=|@import|href="[^#]|url\([^#]', page)


def test_5000_slices_fit_in_a_mail(large_page):
    assert len(large_page) < 5_000_000
    assert "shop-4999" in large_page
    assert large_page.count("<tr>") < 100


def test_placeholder_dates_stay_out_of_the_charts():
    days = [date.min, date(2026, 1, 1), date(2026, 1, 2), date.max]
    rows = [{"slicing": "ts:day", "by_ts_day": day} for day in days]
    assert "Over time, by ts:day" in page_of(result(metrics=[{}, *rows]))


def test_thinning_keeps_a_curves_ends_and_shape():
    x = np.linspace(0, 1, 300_000)
    kept = thinned(pl.DataFrame({"x": x, "y": x**0.2}), pl.col("x"), pl.col("y"))
    assert kept.height < 2100
    assert np.abs(np.interp(x, kept["x"], kept["y"]) - x**0.2).max() < 0.003


def test_without_the_extra_only_the_report_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.setitem(sys.modules, "jinja2", None)
    made = result(metrics=[{}])
    assert "<table>" in made._repr_html_()
    with pytest.raises(InputError, match="extra 'report'"):
        report.render(made)


@needs_chromium
def test_users_text_stays_text_and_our_script_runs(tmp_path):
    dom = in_browser(tmp_path, page_of(hostile(MARKUP)))
    assert "<img" not in dom
    assert html.escape(MARKUP[:-1], quote=False) + "\\x1b" in dom
    assert '<div class="controls">' in dom


@needs_chromium
def test_slices_can_be_searched_ranked_and_paged(tmp_path, large_page):
    script = """
        const names = () =>
            [...document.querySelectorAll(".explorer td:first-child")].map((td) => td.textContent);
        const set = (tag, value, event) => {
            const control = document.querySelector(tag);
            control.value = value;
            control.dispatchEvent(new Event(event));
        };
        const seen = {opening: names()};
        document.querySelector("button").click();
        seen.more = names();
        set("select", "fpr", "change");
        seen.byFpr = names();
        set("input", "SHOP-4321", "input");
        seen.found = names();
        seen.overflows = document.documentElement.scrollWidth > innerWidth;
        return seen;
    """
    seen = in_browser(tmp_path, large_page, script)
    assert seen["opening"] == [f"shop-{n}" for n in range(15)]
    assert len(seen["more"]) == 60
    assert seen["byFpr"][0] == "shop-4999"
    assert seen["found"] == ["shop-4321"]
    assert not seen["overflows"]
