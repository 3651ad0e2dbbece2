"""The HTML report: what it says, and how a browser lays it out."""

import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

import lineal
from lineal.report.readings import Readings
from support import AUTO, close, dataset

HOSTILE = "<script>$\\bad{$[red]"
TABLE = dataset("auto").rename(columns={"weight": HOSTILE})
TRIAL = dataset("trial")
BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)


@pytest.mark.parametrize("model", [lineal.ols, lineal.lasso, lineal.sgd, lineal.quantile])
def test_the_report_is_one_inert_file(model, tmp_path):
    model(f"mpg ~ `{HOSTILE}` + C(origin)", TABLE).report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert set(re.findall(r'(?:src|srcset|href)="(\w+)', page)) == {"data"}
    assert "Where origin is 3, mpg is" in page
    assert ("Breusch-Pagan" in page) == (model is lineal.ols)


def test_a_report_without_rows(tmp_path):
    lineal.accumulate("mpg ~ year", AUTO).fit().report(tmp_path / "report.html")
    assert "does not hold its rows" in (tmp_path / "report.html").read_text()


def test_logs_are_read_as_percentages_and_interactions_at_their_base():
    fit = lineal.ols("log10(y) ~ log(x) * diet + z", TRIAL)
    sentences = dict(zip(fit.names, map(Readings(fit).of, range(5))))

    def percent(**changes):
        start = {"x": 1, "diet": changes.pop("within", "fish"), "z": 0}
        before, after = (
            fit.predict_one(row, original_scale=True) for row in (start, start | changes)
        )
        return abs(100 * (after / before - 1))

    def last_percent(name):
        return float(re.findall(r"([\d.]+)%", sentences[name])[-1])

    close(last_percent("z"), percent(z=1), 5e-3)
    close(last_percent("log(x)"), percent(x=1.01), 5e-3)
    close(last_percent("diet[T.meat]"), percent(diet="meat"), 5e-3)
    close(last_percent("log(x):diet[T.meat]"), percent(x=1.01, within="meat"), 5e-3)
    assert sentences["log(x)"].startswith("1% more x goes with y ")
    assert sentences["log(x)"].endswith("when diet is fish.")
    assert sentences["diet[T.meat]"].endswith("when log(x) is 0.")


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ 0 + dose / x + cut(z, [-inf, 1, inf]) * I(diet == 'fish') + offset(size)",
        "y ~ C(dose, Sum) * C(site, Poly) * diet",
        "y ~ ns(x, 10) + poly(z, 2) | block",
    ],
)
def test_any_term_has_a_report(formula, tmp_path, recwarn):
    lineal.ols(formula, TRIAL, bounds=(-1, 30)).report(tmp_path / "report.html")
    assert "A bound holds it there" in (tmp_path / "report.html").read_text()


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium")
def test_a_browser_shows_verdicts_and_plots_first_at_any_width(tmp_path):
    cars = TABLE.assign(maker=TABLE.name.str.split().str[0] * 4)
    lineal.ols(f"log(mpg) ~ `{HOSTILE}` + maker", cars).report(tmp_path / "report.html")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER).new_page()
        for width in 1280, 360:
            page.set_viewport_size({"width": width, "height": 800})
            page.goto((tmp_path / "report.html").as_uri())
            starts = [page.locator(own).first for own in (".verdict", "img", "h2:text('Coeff')")]
            tops = [own.bounding_box()["y"] for own in starts]
            assert tops == sorted(tops) and tops[0] < 800 and tops[1] < 1600
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            level = page.locator("code", has_text="maker[T.audi")
            assert not level.is_visible()
            assert page.evaluate("document.documentElement.scrollHeight") < tops[2] + 1200
            for fold in page.locator("details:not([open]) > summary").all()[::-1]:
                fold.click()
            assert level.is_visible()
            assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_sentences_allow_for_offsets_totals_and_shared_labels(tmp_path):
    lineal.ols("y ~ w * diet + offset(w) + dose + z:I(dose == 'low')", TRIAL).report(
        tmp_path / "r.html"
    )
    page = (tmp_path / "r.html").read_text()
    assert "Beyond what the offset adds, one more unit of w" in page
    assert "variation in y that its offset leaves" in page
    assert re.search(r"in all[^<]* The data cannot tell the added part from zero", page)
    assert "curve in dose" not in page
