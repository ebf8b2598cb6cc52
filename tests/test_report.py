import shutil

import pytest
from helpers import SMALL_HRS, SMALL_TRANSFORMER
from playwright.sync_api import sync_playwright

import pykeen_hyper
from pykeen_hyper.graph.synthetic import campus_rows
from pykeen_hyper.runs import report

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
HOSTILE = {
    "born in": "<img src=x onerror=alert(1)>",
    "employer": r"$\frac{$ & 图灵",
    "educated at": "</svg><script>x</script>",
}


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on the PATH")
@pytest.mark.parametrize("hrs", [True, False])
def test_the_page_stands_alone_and_labels_stay_text(hrs, tmp_path, cli):
    rows = [[HOSTILE.get(label, label) for label in (row[:3] if hrs else row)] for row in campus_rows(60)]
    run = pykeen_hyper.train(tmp_path, training=rows, model_kwargs=SMALL_HRS if hrs else SMALL_TRANSFORMER, epochs=3)
    cli("report", tmp_path)
    with sync_playwright() as playwright:
        page, events = (
            playwright.chromium.launch(executable_path=CHROMIUM).new_page(viewport={"width": 800, "height": 600}),
            [],
        )
        for name in ("request", "console", "pageerror", "dialog"):
            page.on(name, lambda event: events.append(getattr(event, "url", event)))
        page.goto((tmp_path / "report.html").as_uri())
        assert events == [page.url]
        assert page.locator("img, script").count() == 0
        assert f"{run.metrics['test']['mrr']:.3f}" in page.inner_text("#metrics") and "baseline" in page.inner_text(
            "#metrics"
        )
        assert all(label in page.inner_text("#relations") for label in HOSTILE.values())
        assert page.locator("#samples li").count() == 40
        assert page.locator("#samples li.hit").count() > 0
        assert page.locator("svg").count() == 2 + hrs
        assert not hrs or HOSTILE["educated at"] in page.locator("#map text").all_text_contents()
        assert "more than popularity" in page.inner_text("#verdict")
        assert run.rules().rule[0] in page.inner_text("#rules")
        assert run.missing(top=1).reason[0] in page.inner_text("#suggested")
        assert run.audit(top=1)["head"][0] in page.inner_text("#doubtful")
        for width in (800, 360):
            page.set_viewport_size({"width": width, "height": 600})
            assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_page_says_when_its_search_was_cut_short(tmp_path, monkeypatch):
    run = pykeen_hyper.train(tmp_path, training=[row[:3] for row in campus_rows(60)], model_kwargs=SMALL_HRS, epochs=1)
    assert "likeliest to lack an answer" not in report.render(run.predictor)
    monkeypatch.setattr(report, "_SEARCHED", 2)
    assert "from the 2 queries that are likeliest to lack an answer" in report.render(run.predictor)
