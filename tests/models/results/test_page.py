"""A result's page in a real browser. Places in a picture are read off its axis, as a reader would."""

import subprocess
import sys
from importlib import metadata

import numpy as np
import pandas as pd
import pytest

from boundlab import audit, compare, monitor
from boundlab.models.results.page import result_page

LONG = "The northern regional office for lending to small businesses, "
BRANCHES = [LONG + "east", LONG + "west", "<img src=x.png> {{ 7 * 7 }} " + "x" * 80]


def loans(seed, wrong=0.01, rows=1500):
    source = np.random.default_rng(seed)
    y, price = source.random(rows) < 0.4, source.normal(3e7, 5e6, rows)
    answers = {
        name: np.where(y ^ (source.random(rows) < rate), "bad", "good")
        for name, rate in {"y": 0, "new": wrong, "twin": wrong, "old": 0.2}.items()
    }
    more = {
        "price": price,
        "guess": price + source.normal(0, 1e6, rows),
        "stars": source.integers(0, 6, rows),
    }
    score = 1 / (1 + np.exp(-source.normal(2 * y - 1, 1)))
    return pd.DataFrame(answers | more | {"score": score, "branch": source.choice(BRANCHES, rows)})


@pytest.fixture(scope="module")
def show(browser):
    """Open a result on a phone. Nothing may stick out, be fetched, or be taken as markup."""
    with browser.new_context(viewport={"width": 390, "height": 800}) as context:
        page, asked = context.new_page(), []
        page.on("request", lambda request: asked.append(request.url))

        def showing(result, html=None):
            page.set_content(html or result_page(result))
            assert page.evaluate("document.documentElement.scrollWidth") <= 390
            assert not asked and not page.locator("img").count()
            return page

        yield showing


def edges(figure, selector):
    """Return the left and right ends of some marks, in the units that the axis prints."""

    def pixels(found):
        return np.array(
            [[box["x"], box["x"] + box["width"]] for box in (e.bounding_box() for e in found.all())]
        )

    ticks = figure.locator(".axis span")
    values = [float(text.strip("%").replace(",", "")) for text in ticks.all_inner_texts()]
    assert (pixels(ticks)[1:, 0] > pixels(ticks)[:-1, 1]).all()
    return np.polyval(np.polyfit(pixels(ticks).mean(1), values, 1), pixels(figure.locator(selector)))


def test_an_audit_opens_with_its_verdicts_and_a_small_bound_fills_its_axis(show):
    checks = ["error<=0.04", "recall:bad>=0.9999"]
    found = audit(
        loans(0), target="y", prediction="new", checks=checks, by=["branch"], name="v7", independent=True
    )
    page = show(found)
    text = page.inner_text("body")
    order = [
        "An audit of v7",
        found.date,
        metadata.version("boundlab"),
        "cannot be shown",
        "Met: error<=0.04",
    ]
    order += [*BRANCHES[:2], "Not shown: recall", "In pictures", "Prediction column\tnew", "Clopper-Pearson"]
    places = [text.index(part) for part in [*order, found.data["fingerprint"]]]
    assert places == sorted(places) and BRANCHES[2] in text
    figure, claims = page.locator("figure").first, [c for c in found.claims if c["claim"] == "error"]
    assert edges(figure, ".stretch") == pytest.approx(
        np.array([[0, 100 * c["upper"]] for c in claims]), abs=0.05
    )
    assert edges(figure, ".dot").mean(1) == pytest.approx([100 * c["estimate"] for c in claims], abs=0.05)
    assert edges(figure, ".level").mean(1) == pytest.approx([4], abs=0.05)
    assert figure.locator(".stretch").first.bounding_box()["width"] > 60


def test_each_unit_has_its_own_axis(show):
    asked = {"claims": ["mae", "mean:stars"], "cap": 5e6, "range": (0, 5), "independent": True}
    found = audit(loans(0), target="price", prediction="guess", **asked)
    (miss, stars), (mae, mean) = show(found).locator("figure").all(), found.claims
    assert "in the units of 'price', counting any miss above 5,000,000" in miss.inner_text()
    assert edges(miss, ".stretch")[0, 1] == pytest.approx(mae["upper"], rel=0.01)
    assert edges(stars, ".stretch")[0] == pytest.approx([mean["lower"], mean["upper"]], abs=0.01)


def test_only_claims_about_the_answered_rows_say_so_and_they_say_it_everywhere(show):
    asked = {"claims": ["error", "mean:stars"], "range": (0, 5), "gap": ["branch"], "independent": True}
    found = audit(loans(0), target="y", score="score", positive="bad", require="error<=0.1", **asked)
    page, answers = show(found), f"that it answers (about {found.answered:.0%} of all)"
    for selector in (".verdicts tbody tr", "figcaption"):
        texts = page.locator(selector).all_inner_texts()
        assert len(texts) == 4 and [answers in t for t in texts] == [t.startswith("Error") for t in texts]
    text = page.inner_text("body")
    assert text.index("only if you make the model answer") < text.index("probability at least")


def test_a_comparison_draws_differences_about_zero_and_places_with_their_ties(show):
    found = compare(loans(0), target="y", prediction=["old", "new", "twin"], independent=True)
    page = show(found)
    assert page.locator(".verdict").all_inner_texts() == ["new is ahead", "twin is ahead", "Cannot tell"]
    places, differences = page.locator("figure").all()
    assert edges(places, ".stretch").round().tolist() == [[1, 2], [1, 2], [3, 3]]
    ends = np.array([[each["lower"], each["upper"]] for each in found.comparisons])
    assert edges(differences, ".stretch") == pytest.approx(100 * ends, abs=0.2)
    assert edges(differences, ".level").mean(1) == pytest.approx([0] * 3, abs=0.2)


def test_a_monitors_course_leaves_the_band_and_reaches_the_alarm(show, tmp_path):
    audit(loans(0, 0.1), target="y", prediction="new", independent=True, out=tmp_path / "b")
    for seed, wrong in enumerate([0.03, 0.03, 0.4], 1):
        found = monitor(tmp_path / "b", loans(seed, wrong, 300), tmp_path / "log", independent=True)
    page = show(found)
    top = page.locator(".allowed").bounding_box()["y"]
    assert [dot.bounding_box()["y"] < top for dot in page.locator(".dot").all()] == [False, False, True]
    full = page.locator(".nearness").bounding_box()["height"]
    heights = [column.bounding_box()["height"] / full for column in page.locator(".column").all()]
    assert heights == pytest.approx([min(1, s["alarm_share"]) for s in found.claims[0]["course"]], abs=0.02)
    assert page.get_by_role("alert").inner_text().startswith("Alarm") and heights[-1] > 0.98
    assert "boundlab verify" not in page.inner_text("body")


def test_a_notebook_keeps_its_own_styles_and_is_advised_in_arguments(show):
    found = audit(loans(0).assign(day=pd.date_range("2020", periods=1500)), target="y", prediction="new")
    assert "--independent" in found.text() and "--independent" in result_page(found)
    host = "<body style='color:#eee'><div id=host><h1>a</h1><p class=box>b<table><td>c</table></div>"
    styles = """() => [...document.querySelectorAll('#host *')].map(getComputedStyle)
        .map(style => [...style].map(name => style.getPropertyValue(name)))"""
    before = show(found, host).evaluate(styles)
    page = show(found, host + found._repr_html_())
    assert page.evaluate(styles) == before
    colours = page.eval_on_selector_all(".boundlab *", "all => all.map(e => getComputedStyle(e).color)")
    assert set(colours) == {"rgb(238, 238, 238)"}
    for text in (page.inner_text("body"), str(found)):
        assert "independent=True" in text and "--independent" not in text


def test_an_audit_imports_nothing_that_draws():
    code = "import sys, boundlab; str(boundlab.audit(y_true=[0, 1] * 50, y_pred=[0, 1] * 50))\n"
    code += "assert not {'jinja2', 'matplotlib', 'plotly'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", code], check=True)
