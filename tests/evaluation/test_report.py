"""The figures, their intervals, and the choice."""

import pytest

from evaluation.scores import Score, choose
from evaluation.statistics import is_clearly_worse, wilson_interval
from evaluation.trials import Trial
from tests.evaluation.history import finding, reviewer


async def test_each_model_and_the_panel_get_their_figures(history, evaluate, endpoint):
    history.bugs(3)
    endpoint.default = reviewer(alpha=[0, 1], beta=[1, 2], gamma=[])
    report = (await evaluate("--yes", "--json", "-m", "alpha,beta,gamma")).json
    figures = [(each["model"], each["caught"], each["findings"], each["cost_usd"]) for each in report["models"]]
    assert report["cases"] == 3
    assert figures == [("alpha", 2, 3, 0.0012), ("beta", 2, 3, 0.0012), ("gamma", 0, 3, 0.0012)]
    assert report["models"][2]["interval"] == [0, 0.562]
    assert [report["panel"][key] for key in ("caught", "findings", "cost_usd")] == [3, 6, 0.0036]
    assert (report["choice"]["model"], report["choice"]["best"]) == ("alpha", "panel")
    assert len(endpoint.requests) == 9

    shown = " ".join((await evaluate("-m", "alpha,beta,gamma")).out.split())
    assert "alpha 2 of 3 21%–94% 1.0 $0.0004" in shown
    assert "not clearly worse than the best: alpha." in shown
    assert "too few" in shown
    assert "may be about something else" in shown


@pytest.mark.parametrize(
    ("report", "caught"),
    [
        (finding(0) | {"line": 1}, 1),
        (finding(0) | {"line": 3, "quote": "total = sum(values)\n    return total / (len(values) - 1)"}, 1),
        (finding(0) | {"line": 3, "quote": "total = sum(values)"}, 0),
        (finding(0) | {"file": "README.md", "quote": "A shop."}, 0),
    ],
)
async def test_a_fault_is_caught_by_a_finding_whose_quote_is_on_its_line(history, evaluate, endpoint, report, caught):
    history.bugs(1)
    endpoint.say({"summary": "Read.", "findings": [report]})
    assert (await evaluate("--yes", "--json")).json["models"][0]["caught"] == caught


@pytest.mark.parametrize(
    ("hits", "cases", "expected"), [(0, 10, (0, 0.278)), (1, 1, (0.207, 1)), (10, 20, (0.299, 0.701)), (0, 0, (0, 1))]
)
def test_few_cases_give_a_wide_interval(hits, cases, expected):
    assert wilson_interval(hits, cases) == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize(
    ("lost", "won", "worse"), [(0, 0, False), (4, 0, False), (5, 0, True), (6, 1, False), (7, 1, True)]
)
def test_clearly_worse_needs_more_losses_than_chance_gives(lost, won, worse):
    assert is_clearly_worse(lost, won) == worse


def score(name, caught, usd, reviews=20):
    trials = {str(case): Trial("complete", cost_usd=usd) for case in range(reviews)}
    return Score(name, trials, frozenset(map(str, range(caught))), failed=20 - reviews, not_asked=0)


@pytest.mark.parametrize(
    ("other", "chosen"),
    [
        (score("other", 10, 0.1), "other"),
        (score("other", 7, 0.1), "best"),
        (score("other", 12, 2), "best"),
        (score("other", 12, None), "best"),
        (score("other", 3, 0.1, reviews=3), "best"),
    ],
    ids=["cheap and close", "clearly worse", "dearer", "price unknown", "mostly failed"],
)
def test_the_choice_is_the_cheapest_that_is_not_clearly_worse(other, chosen):
    assert choose([score("best", 12, 1), score("poor", 1, 0.01), other]).model == chosen


def test_nothing_is_chosen_for_catching_nothing():
    assert choose([score("one", 0, 1), score("free", 0, 0)]) is None
    assert choose([score("one", 1, 1), score("free", 0, 0)]).model == "one"
