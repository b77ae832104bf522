"""The page as its readers meet it: in Chromium, on a desktop, on a phone and on paper."""

import shutil
import subprocess
from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

import fastevals
from fastevals.cli.app import run as command_line
from fastevals.output.html import page as pages
from tests.output.handmade import daily, hostile, rendered, result, shops
from tests.samples import random_log, run

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium"),
]
expect.set_options(timeout=30_000)

MARKUP = '</script><!--<img src=x onerror="document.title=1">$\\bad{$ {{7*7}}\']\x1b'
NINE = ("accuracy", "balanced_accuracy", "precision", "recall", "fpr", "f1", "mcc", "gini", "ks")
MODELS = [f"gradient_boosting_v{n}" for n in range(6)]
NAMES = {"shop-3": "x" * 200, "shop-700": "İstanbul", "shop-701": "می\u200cروم\xa0تبریز"}
OVERFLOWING = """() => [...document.querySelectorAll("td, th, .card, .chart svg")]
    .filter((each) => each.getBoundingClientRect().right > document.documentElement.clientWidth)
    .map((each) => each.textContent)"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def saved(made, folder):
    (folder / "report.html").write_bytes(rendered(made))
    return folder / "report.html"


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Six models, nine metrics and 2,000 shops, in one of which one model finds nothing."""
    is_broken = (pl.col("model") == MODELS[4]) & (pl.col("by_shop") == "shop-1583")
    is_broken &= pl.col("metric") == "recall"
    rows = shops(2000, NINE, MODELS).with_columns(
        pl.col("by_shop").replace(NAMES),
        *(pl.when(is_broken).then(0.0).otherwise(c).alias(c) for c in ("value", "lower", "upper")),
    )
    gate = {"model": MODELS[0], "rule": "recall>=0.95", "verdict": "fail"}
    return saved(result(metrics=rows, gates=[gate]), tmp_path_factory.mktemp("wide"))


@pytest.fixture(scope="module")
def nightly(tmp_path_factory):
    days = [1, 2, 3, 24, 25]
    by_shop = {"slicing": "shop,ts:day", "by_shop": "a", "value": 0.75}
    rows = [{}, *daily(days), *daily(days, metric="precision", value=0.85)]
    rows += [row | by_shop for row in daily(days)]
    gate = {"rule": "recall>=0.6", "verdict": "pass"}
    return saved(result(metrics=rows, gates=[gate]), tmp_path_factory.mktemp("nightly"))


@contextmanager
def opened(browser, path, width=1280, **settings):
    """The page once it is drawn. It must raise no error, and ask for nothing but itself."""
    context = browser.new_context(viewport={"width": width, "height": 900}, **settings)
    page, faults, requests = context.new_page(), [], set()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda said: said.type == "error" and faults.append(said.text))
    page.on("request", lambda request: requests.add(request.url))
    page.goto(path.as_uri())
    if settings.get("java_script_enabled", True):
        expect(page.locator("figure:not(.drawn)")).to_have_count(0)
    yield page
    context.close()
    assert not faults
    assert requests == {path.as_uri()}


def names(page):
    return page.locator(".slices td:first-child").all_text_contents()


def test_2000_slices_of_six_models_fit_in_a_mail_whole(wide):
    assert wide.stat().st_size < 5_000_000
    assert "more are in" not in wide.read_text()


def test_slices_can_be_ranked_sorted_searched_and_paged(browser, wide):
    with opened(browser, wide) as page:
        assert names(page)[:3] == ["shop-1583", "shop-0", "shop-1"]
        page.get_by_role("button", name="Show more").click()
        assert len(names(page)) == 60
        column = page.locator(".slices th", has_text=MODELS[1])
        column.click()
        assert names(page)[0] == "shop-0"
        column.click()
        assert int(names(page)[0].removeprefix("shop-")) > 1990
        column.click()
        page.get_by_label("Metric").select_option("fpr")
        assert names(page)[0] == "shop-1999"
        for typed, name in (("istanbul", "İstanbul"), ("می روم تبریز", NAMES["shop-701"])):
            page.get_by_role("searchbox").fill(typed)
            assert names(page) == [name]
        assert "leaves out" not in page.inner_text(".slices")


def test_a_search_of_a_cut_list_says_so(browser, tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "_LIMITS", [pages.Limits(20, 20, 20)])
    with opened(browser, saved(result(metrics=shops(100)), tmp_path)) as page:
        page.get_by_role("searchbox").fill("shop-99")
        assert names(page) == []
        assert "may be among those that this page leaves out" in page.inner_text(".slices")


@pytest.mark.parametrize("width", [1280, 390])
def test_no_value_leaves_the_screen(browser, wide, nightly, width):
    for path in (wide, nightly):
        with opened(browser, path, width) as page:
            assert page.evaluate(OVERFLOWING) == []
            assert page.evaluate("() => document.documentElement.scrollWidth") == width
            row = page.locator(".slices tbody tr").first
            assert row.bounding_box()["height"] < (80 if width == 1280 else 400)


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs poppler-utils")
def test_paper_keeps_every_value_and_counts_the_rows_left_out(browser, wide, tmp_path):
    with opened(browser, wide) as page:
        intervals = page.locator(".slices td .aside").all_text_contents()
        page.pdf(path=tmp_path / "report.pdf", format="A4")
    text = subprocess.check_output(["pdftotext", tmp_path / "report.pdf", "-"], text=True)
    text = " ".join(text.split())
    assert len(intervals) == 15 * len(MODELS)
    assert all(text.count(interval) >= intervals.count(interval) for interval in intervals)
    assert "Showing 15 of 2,000 rows." in text


def test_without_scripts_the_verdict_and_the_worst_slices_show(browser, wide):
    with opened(browser, wide, java_script_enabled=False) as page:
        assert f"recall>=0.95 fails for {MODELS[0]}" in page.inner_text(".banner")
        assert names(page)[0] == "shop-1583"
        assert "Showing 15 of 2,000 rows." in page.inner_text(".slices")


def hovered(page):
    page.mouse.move(0, 0)
    page.locator(".over-time .mark-symbol").last.locator("path").first.hover()
    return page.locator("#vg-tooltip-element")


def test_a_chart_over_time_breaks_marks_the_gate_and_follows_the_choices(browser, nightly):
    with opened(browser, nightly) as page:
        figure = page.locator(".over-time")
        assert figure.locator(".mark-line").count() == figure.locator(".mark-area").count() == 2
        expect(figure.locator("svg")).to_contain_text("recall>=0.6")
        expect(hovered(page)).to_contain_text("2026-01-01")
        figure.get_by_label("Slice").select_option("shop=a")
        expect(hovered(page)).to_contain_text("0.75")
        figure.get_by_label("Slice").select_option("overall")
        figure.get_by_label("Metric").select_option("precision")
        expect(figure.locator("svg")).not_to_contain_text("recall>=0.6")
        expect(hovered(page)).to_contain_text("0.85")


def test_after_back_the_controls_and_the_table_agree(browser, nightly):
    with opened(browser, nightly) as page:
        listed = page.locator(".slices").first
        listed.get_by_label("Metric").select_option("precision")
        page.goto("about:blank")
        page.go_back()
        page.wait_for_timeout(200)  # a browser restores controls late
        assert listed.get_by_label("Metric").input_value() in listed.locator("th").last.inner_text()


def test_dark_mode_reaches_the_charts(browser, nightly):
    with opened(browser, nightly, color_scheme="dark") as page:
        ground, ink = (
            page.locator(part).first.evaluate(f"(each) => getComputedStyle(each).{colour}")
            for part, colour in (("section", "backgroundColor"), (".chart text", "fill"))
        )
    assert (ground, ink) == ("rgb(25, 31, 40)", "rgb(227, 232, 239)")


@pytest.fixture(scope="module")
def log():
    """Forty days, with a model that misses every positive of shop b from the 33rd."""
    random, rows = np.random.default_rng(0), 8000
    day, shop = np.arange(rows) // 200, random.choice(["a", "b"], rows)
    label = random.integers(0, 2, rows)
    old = 0.4 * label + 0.6 * random.random(rows)
    new = np.where((shop == "b") & (day >= 32), old / 4, old)
    times = np.datetime64("2026-01-01") + day
    return pl.DataFrame({"y": label, "old": old, "new": new, "shop": shop, "ts": times, "day": day})


SCORED = {"label": "y", "score": "new"}
COMMANDS = {
    "evaluate": (SCORED | {"by": "shop", "against": "rest", "curves": True, "resamples": 50}, 5),
    "thresholds": (SCORED | {"maximize": "f1", "by": "shop", "resamples": 50}, 1),
    "monitor": (
        SCORED | {"time": "ts", "by": "shop", "metric": "recall", "as_of": "2026-02-10"},
        3,
    ),
    "discover": (SCORED | {"search": ["shop", "day"]}, 1),
    "folds": (
        {"label": "y", "score": ["old", "new"], "baseline": "old", "fold": "shop", "metric": "f1"},
        2,
    ),
    "rank": ({"dataset": "day", "model_column": "shop", "maximize": "new"}, 1),
}


@pytest.mark.filterwarnings("ignore::fastevals.InputWarning")
@pytest.mark.parametrize("command", COMMANDS)
def test_each_commands_charts_are_drawn_on_a_phone(browser, log, tmp_path, command):
    options, charts = COMMANDS[command]
    if command == "rank":
        log = log.group_by("day", "shop").agg(pl.mean("new"))
    made = getattr(fastevals, command)(log, **options)
    with opened(browser, saved(made, tmp_path), 390) as page:
        assert page.locator(".chart:has(.mark-symbol path)").count() == charts
        assert page.evaluate(OVERFLOWING) == []


def test_users_text_stays_text(browser, tmp_path):
    with opened(browser, saved(hostile(MARKUP), tmp_path)) as page:
        assert page.locator("img").count() == 0
        assert page.title().startswith("Evaluation")
        assert names(page) == [MARKUP[:-1] + "\\x1b"]
        page.locator(".curves .mark-symbol").last.locator("path").first.hover()
        expect(page.locator("#vg-tooltip-element")).to_contain_text(MARKUP[:-1])
        assert page.locator("img").count() == 0


def page_of(made, folder):
    """Written first and drawn later, as `fastevals report` does."""
    made.write(folder)
    assert command_line(["report", str(folder)]) == 0
    return folder / "report.html"


BINARY = random_log("binary", 3000, decimals=3)


def test_a_failed_gate_says_what_follows_and_names_the_worst_slice(browser, tmp_path):
    log = BINARY.with_columns(new=pl.when(g="y").then(pl.col("new") / 2).otherwise("new"))
    made = run(log, score="new", by="g", require="recall>=0.9")
    with opened(browser, page_of(made, tmp_path)) as page:
        for words in ("may not ship", "recall>=0.9", "worst slice is g=y"):
            expect(page.locator(".banner")).to_contain_text(words)


@pytest.mark.parametrize("is_phone", [False, True])
def test_the_chosen_threshold_shows_its_own_values(browser, tmp_path, is_phone):
    made = run(BINARY, "thresholds", score="new", maximize="recall", subject_to="precision>=0.7")
    chosen = made.thresholds.row(0, named=True)
    width = 390 if is_phone else 1280
    with opened(browser, page_of(made, tmp_path), width, has_touch=is_phone) as page:
        dot = page.locator("figure .mark-symbol").last.locator("path")
        (dot.tap if is_phone else dot.hover)(force=True)
        page.wait_for_timeout(300)
        expect(page.locator("#vg-tooltip-element")).to_be_visible()
        expect(page.locator("#vg-tooltip-element")).to_contain_text(f"tp{chosen['tp']}")
        expect(page.locator("figure .mark-rect").first.locator("path")).not_to_have_count(0)
        expect(page.get_by_text("The rules forbid the grey region")).to_be_visible()
        page.locator(".sweep input").fill("chosen")
        expect(page.locator(".sweep tbody")).to_contain_text(repr(chosen["threshold"]))


def test_a_regression_has_its_charts_whenever_the_page_is_made(browser, tmp_path):
    made = run(random_log("regression"), prediction="new")
    with opened(browser, page_of(made, tmp_path)) as page:
        expect(page.locator("figure.drawn")).to_have_count(2)


def test_folds_says_who_wins_on_the_first_screen(browser, tmp_path):
    log = BINARY.with_columns(fold=pl.int_range(pl.len()) % 5)
    made = run(log, "folds", score=["new", "old"], baseline="old", fold="fold")
    with opened(browser, page_of(made, tmp_path)) as page:
        expect(page.get_by_text("new is better in")).to_be_in_viewport()


def test_ranks_have_distinct_ticks_and_names(browser, tmp_path):
    models = [f"gradient_boosted_trees_of_depth_{n}_with_early_stopping" for n in range(3)]
    scores = {
        "set": list("abcdef"),
        **{m: np.arange(6) / 10 + n / 50 for n, m in enumerate(models)},
    }
    with opened(
        browser, page_of(fastevals.rank(scores, dataset="set", maximize="auc"), tmp_path)
    ) as page:
        assert page.locator(".role-axis-label text").all_text_contents() == ["1", "2", "3"]
        assert len(set(page.locator(".role-mark.mark-text text").all_text_contents())) == 3


def test_the_broken_shop_is_marked_and_found_by_words_in_any_order(browser, wide):
    with opened(browser, wide) as page:
        page.locator(".slices input").fill("1583 shop")
        assert names(page) == ["shop-1583"]
        expect(page.locator(".slices td.bad")).to_have_count(1)


def test_bins_of_negative_numbers_sort_by_their_numbers(browser, tmp_path):
    made = run(BINARY.with_columns(x=pl.col("amount") - 30), score="new", by="x:-20/-10/-5/0/10")
    with opened(browser, page_of(made, tmp_path)) as page:
        page.locator(".slices th button").first.click()
        starts = [float(name[1:].partition(",")[0]) for name in names(page)]
        assert starts == [-np.inf, -20, -10, -5, 0, 10]


def test_paper_keeps_the_titles_of_sortable_columns(browser, tmp_path):
    log = BINARY.with_columns(merchant=pl.col("card") % 60)
    with opened(browser, page_of(run(log, score="new", by="merchant"), tmp_path)) as page:
        page.locator(".slices .foot button").click()
        page.pdf(path=tmp_path / "page.pdf")
    text = subprocess.check_output(["pdftotext", "-layout", tmp_path / "page.pdf", "-"], text=True)
    titles = [line for line in text.splitlines() if line.split()[:2] == ["merchant", "rows"]]
    assert len(titles) >= 2  # on each page that the table spans


@pytest.mark.parametrize("command", ["evaluate", "monitor"])
def test_a_folder_of_nights_gets_one_page(browser, tmp_path, command):
    day = pl.int_range(12_000) // 200
    log = random_log("binary", 12_000).with_columns(
        ts=pl.date(2026, 1, 1) + pl.duration(days=day),
        new=pl.when((pl.col("g") == "y") & (day >= 50)).then(0).otherwise("new"),
    )
    options = {"fail_if": "recall<0.7", "since": "5d"} if command == "evaluate" else {}
    for night in ("2026-02-15", "2026-02-26", "2026-02-27"):
        out = tmp_path / "{as_of}"
        run(log, command, score="new", time="ts", by="g", as_of=night, out=out, **options)
    for _ in range(2):  # the page itself is no run
        assert command_line(["report", str(tmp_path)]) == 0
    with opened(browser, tmp_path / "report.html", 390) as page:
        expect(page.locator(".banner")).to_contain_text("2 fail, 1 pass")
        expect(page.locator("figure.drawn")).to_have_count(int(command == "evaluate"))
        expect(page.get_by_text("g=y@2026-02-20")).to_have_count(int(command == "monitor"))
        assert page.evaluate(OVERFLOWING) == []
