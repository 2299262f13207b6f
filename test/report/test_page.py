import json
import re
from html.parser import HTMLParser

import pytest

from botorch_risk import Curve, NoRecommendationError, Study, compare, tune
from test.ax.support import SINE, Choice, Range
from test.helpers import noise

HOSTILE = "</script><img src=x onerror=alert(1)> $a$"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.words, self.scripts = [], "", []
        self.feed(path.read_text(encoding="utf-8"))
        self.words = " ".join(self.words.split())

    def handle_starttag(self, tag, attributes):
        assert not {"src", "href"} & dict(attributes).keys()
        self.tags.append(tag)

    def handle_data(self, data):
        if self.cdata_elem is None:
            self.words += data
        elif "Plotly.newPlot(" in data and len(data) < 1e6:
            self.scripts.append(data)


def test_it_leads_with_the_answer_and_users_text_stays_text(tmp_path):
    def train(parameters, seed):
        if parameters["x"] > 1.7:
            raise ValueError(HOSTILE)
        return Curve([1, 2], [0, (parameters["<b>kind"] == HOSTILE) + noise(seed) / 9])

    space = [
        Range("x", (0, 2), "float"),
        Choice("<b>kind", [HOSTILE, "plain"], "str", is_ordered=True),
    ]
    study = tune(train, space, 14, confirm=2, progress=False)
    study.task, study.metric, study.snippet = HOSTILE, "<i>", lambda _: HOSTILE
    page = Page(study.report(tmp_path / "page.html"))
    answer = page.words[: page.words.index("The leaders")]
    verdict = " ".join(str(study).split("\n\n")[0].split())
    assert verdict.partition(". ")[2] in answer and "2 confirming runs" in answer
    assert json.dumps(study.best.parameters) in answer and f"{HOSTILE}: <i>" in answer
    assert f"<b>kind {HOSTILE}" in page.words and f"ValueError: {HOSTILE}" in page.words
    assert not {"img", "i"} & set(page.tags) and len(page.scripts) == 8
    for script in page.scripts:  # Plotly reads tags in the strings that it is given.
        traces, end = json.JSONDecoder().raw_decode(script, script.index("[{"))
        layout, _ = json.JSONDecoder().raw_decode(script, script.index("{", end))
        del layout["template"]
        assert not re.search(r"<(?!br>|/?extra>)|\$", str([traces, layout]))


def test_a_running_study_reports_from_its_first_moment(tmp_path):
    pages = []

    def train(parameters, seed):
        pages.append(Page(Study.load(tmp_path / "s.db").report()).words)
        return parameters["x"]

    tune(train, SINE, 4, storage=tmp_path / "s.db", progress=False)
    assert "No run has finished yet" in pages[0] and "1 run of" in pages[1]
    assert all(
        words in pages[3] for words in ("3 runs", "may still change", "So few runs")
    )


def test_a_study_in_which_all_failed_shows_why(tmp_path):
    with pytest.raises(NoRecommendationError) as caught:
        tune(lambda *run: 1 / 0, SINE, 3, progress=False)
    words = Page(caught.value.study.report(tmp_path / "page.html")).words
    assert "Every run failed" in words and "ZeroDivisionError" in words


def test_a_comparison_shows_every_configuration_and_every_cause(tmp_path):
    def train(parameters, seed):
        if (n := parameters["n"]) > 1:
            raise type(f"Fault{n}", (Exception,), {})
        return n + noise(seed)

    study = compare(train, [{"n": n} for n in range(8)], runs=8, progress=False)
    words = Page(study.report(tmp_path / "page.html")).words
    assert "n 1 0 2 3 4 5 6 7" in words or "n 0 1 2 3 4 5 6 7" in words
    assert all(f"Fault{n} in train" in words for n in range(2, 8))
    assert "against each parameter" not in words and "What drives" not in words
