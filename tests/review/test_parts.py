"""A change that is too large for one request is reviewed in parts."""

import asyncio
import json
import re
from collections import Counter
from pathlib import Path

import pytest

from tests.review.large_change import SMALL_PARTS, STEP, is_last_pass, module, reviewer, steps_in, titles, write_modules
from tests.support.endpoint import Say


@pytest.fixture
async def confer(connect, endpoint):
    endpoint.default = reviewer
    async with connect(**SMALL_PARTS) as session:
        yield session


def held(request, gate):
    return Say(json.dumps(reviewer(request)), gate=gate)


@pytest.mark.parametrize("tool", ["precommit", "codereview", "secaudit"])
async def test_every_member_reads_every_line_once_and_it_is_one_review(confer, endpoint, repo, command, tool):
    write_modules(repo, faults=(0, 11))
    subject = {"path": str(repo)} if tool == "precommit" else {"files": [str(repo.path / "src")]}

    reply = await confer(tool, models=["alpha", "beta"], **subject)

    every_line = Counter(STEP.findall("".join(module(number) for number in range(12))))
    for model in ("alpha", "beta"):
        asked = [request for request in endpoint.requests if request.model == model]
        assert Counter(steps_in(asked)) == every_line
        assert [is_last_pass(request) for request in asked] == [False] * reply["parts"] + [True]
        assert all("m00.py" in request.text and "m11.py" in request.text for request in asked)  # the map
    assert reply["parts"] > 2 and "incomplete" not in reply and reply["files"]["sent"] == 12
    assert [(f["title"], Path(f["file"]).name, f["line"], f["found_by"]) for f in reply["findings"]] == [
        ("Fault in0", "m00.py", 31, ["alpha", "beta"]),
        ("Fault in11", "m11.py", 31, ["alpha", "beta"]),
    ]
    assert "The verdict on the whole." in reply["content"] and "Read it." not in reply["content"]
    assert reply["metadata"]["model_calls"] == len(endpoint.requests)
    stored = (await command("threads", "show", reply["continuation_id"], "--json")).json
    assert [turn["role"] for turn in stored["turns"]] == ["user", "assistant"]


async def test_a_file_stays_with_its_tests_and_source_comes_first(confer, endpoint, repo):
    write_modules(repo, count=8)
    repo.write("benchmarks/speed.py", module(90))
    repo.write("tests/test_m03.py", module(91))

    await confer("precommit", path=str(repo), model="alpha")

    [with_test] = [request for request in endpoint.requests if "step_91_0" in steps_in([request])]
    assert "step_3_0" in steps_in([with_test])
    assert "Part 1: src/m00.py" in with_test.text and "benchmarks/speed.py\n</material>" in with_test.text


@pytest.mark.parametrize("state", ["edited", "staged", "untracked"])
async def test_a_huge_file_is_split_and_its_lines_keep_their_numbers(confer, endpoint, repo, state):
    repo.write("README.md", "A shop.\n")
    if state == "edited":
        repo.write(
            "huge.py", "".join(f"old_{line} = 0\n" if line % 10 else f"kept_{line} = 0\n" for line in range(900))
        )
    repo.commit()
    repo.write("huge.py", module(1, lines=1500, fault="deep"))
    if state == "staged":
        repo.git("add", "-A")

    reply = await confer("precommit", path=str(repo), model="alpha")

    assert sorted(steps_in(endpoint.requests)) == sorted(f"step_1_{line}" for line in range(1500))
    assert reply["parts"] > 3 and "incomplete" not in reply
    assert [(finding["title"], finding["line"]) for finding in reply["findings"]] == [("Fault deep", 751)]


async def test_a_small_window_sets_the_size_of_the_parts(connect, endpoint, repo):
    endpoint.default = reviewer
    write_modules(repo, faults=(11,))
    async with connect() as confer:
        whole = await confer("precommit", path=str(repo), model="alpha")
        in_parts = await confer("precommit", path=str(repo), model="tiny")
    assert "parts" not in whole and in_parts["parts"] > 2
    assert titles(whole) == titles(in_parts) == ["Fault in11"] and "incomplete" not in in_parts


async def test_the_last_pass_is_shown_where_two_parts_meet(confer, endpoint, repo):
    write_modules(repo)
    repo.write("src/a_billing.py", "def charge_customer(cents):\n    return cents\n")
    repo.write("src/z_checkout.py", "total = charge_customer(price_in_dollars)\n")
    across = {"title": "Dollars for cents", "severity": "high", "file": "z_checkout.py", "line": 1}

    def answer(request):
        if "def charge_customer" in request.text and "price_in_dollars" in request.text:
            return {"summary": "Units differ.", "findings": [across | {"quote": "charge_customer(price_in_dollars)"}]}
        return reviewer(request)

    endpoint.default = answer
    reply = await confer("precommit", path=str(repo), model="alpha")

    assert [(f["title"], f["citation"]) for f in reply["findings"]] == [("Dollars for cents", "exact")]
    assert reply["content"] == "Units differ." and is_last_pass(endpoint.last)


async def test_a_fault_that_one_model_reports_in_every_part_is_one_finding_of_one_model(confer, endpoint, repo):
    write_modules(repo, faults=(5,))
    fault = {"file": "src/m05.py", "line": 31, "quote": "risky_in5()", "severity": "high"}
    endpoint.default = lambda _: {
        "summary": "One.",
        "findings": [fault | {"title": "Unchecked risky call", "detail": f"Seen {len(endpoint.requests)} times."}],
    }
    reply = await confer("precommit", path=str(repo), model="alpha")
    assert [(f["found_by"], f["citation"]) for f in reply["findings"]] == [(["alpha"], "exact")]


async def test_parts_run_at_once_within_the_limit_and_progress_counts_them(connect, endpoint, repo):
    write_modules(repo, count=20)
    gate = asyncio.Event()
    endpoint.say(reviewer)
    endpoint.default = lambda request: held(request, gate)
    async with connect(**SMALL_PARTS, CONFER_PARALLEL_REQUESTS="3") as confer:
        job = {"job_id": (await confer("precommit", path=str(repo), model="alpha", background=True))["job_id"]}
        await endpoint.arrivals(4)
        running = {"progress": ""}
        while not re.search(r"1 of \d+ parts done", running["progress"]):
            running = await confer("job", **job, wait_seconds=0.3)
        assert len(endpoint.requests) == 4
        gate.set()
        reply = await confer("job", **job, wait_seconds=30)
    assert f"1 of {reply['parts']} parts done: alpha, part " in running["progress"]


async def test_a_rate_limit_lowers_how_many_run_at_once_and_loses_no_part(connect, endpoint, repo):
    write_modules(repo, count=40, faults=(0, 39))
    gate = asyncio.Event()
    endpoint.say(*[Say(status=429, headers={"retry-after": "0"}, delay=0.3)] * 4)
    endpoint.default = lambda request: held(request, gate)
    async with connect(**SMALL_PARTS, CONFER_PARALLEL_REQUESTS="4") as confer:
        job = {"job_id": (await confer("precommit", path=str(repo), model="alpha", background=True))["job_id"]}
        await endpoint.arrivals(6)
        await confer("job", **job, wait_seconds=0.5)
        assert len(endpoint.requests) == 6
        gate.set()
        reply = await confer("job", **job, wait_seconds=30)
    assert titles(reply) == ["Fault in0", "Fault in39"] and "incomplete" not in reply


async def test_a_rate_limit_that_never_lifts_ends_as_an_error(confer, endpoint, repo):
    write_modules(repo)
    endpoint.default = Say(status=429, headers={"retry-after": "0"})
    reply = await confer.error("precommit", path=str(repo), model="alpha")
    assert reply["incomplete"] and "rate-limited" in reply["content"] and reply["coverage"]["reviewed"] == 0


@pytest.mark.parametrize("failure", [Say(status=500), Say("I would rather not."), Say('{"summary": "No."}')])
@pytest.mark.parametrize("huge_file", [False, True])
async def test_a_failed_part_is_a_gap_and_is_all_that_a_follow_up_asks_for(confer, endpoint, repo, failure, huge_file):
    write_modules(repo, count=1 if huge_file else 12, faults=(0, 7))
    if huge_file:
        repo.write("src/m07.py", module(7, lines=900, fault="in7"))
    endpoint.default = lambda request: failure if "risky_in7" in request.text else reviewer(request)

    first = await confer("precommit", path=str(repo), model="alpha")

    [failed] = [request for request in endpoint.requests if "risky_in7" in request.text]
    assert first["incomplete"] and titles(first) == ["Fault in0"]
    assert "m07.py" in {Path(entry["path"]).name for entry in first["coverage"]["unreviewed"]}
    endpoint.requests.clear()
    endpoint.default = reviewer

    second = await confer("precommit", path=str(repo), continuation_id=first["continuation_id"])

    assert len(endpoint.requests) == 1 and steps_in(endpoint.requests) == steps_in([failed])
    assert titles(second) == ["Fault in0", "Fault in7"] and "incomplete" not in second


async def test_a_failed_last_pass_is_a_gap_and_is_all_that_a_follow_up_asks_for(confer, endpoint, repo):
    write_modules(repo, faults=(3,))
    endpoint.default = lambda request: Say(status=500) if is_last_pass(request) else reviewer(request)
    first = await confer("precommit", path=str(repo), model="alpha")
    assert first["coverage"]["unreviewed"] == [{"path": "the last pass across parts", "reason": "alpha failed"}]
    endpoint.requests.clear()
    endpoint.default = reviewer

    second = await confer("precommit", path=str(repo), continuation_id=first["continuation_id"])

    assert [is_last_pass(request) for request in endpoint.requests] == [True]
    assert titles(second) == ["Fault in3"] and "incomplete" not in second


async def test_a_cancelled_review_keeps_its_finished_parts(confer, endpoint, repo):
    write_modules(repo, faults=(0, 11))
    endpoint.default = lambda request: held(request, asyncio.Event() if "risky_in11" in request.text else None)
    job = {"job_id": (await confer("precommit", path=str(repo), model="alpha", background=True))["job_id"]}
    states = []
    while states.count("answering") != 1 or "waiting" in states or "done" not in states:
        states = [member["status"] for member in (await confer("job", **job, wait_seconds=0.3))["members"]]

    cancelled = await confer("job", **job, cancel=True)

    assert (cancelled["code"], cancelled["incomplete"], titles(cancelled)) == ("CANCELLED", True, ["Fault in0"])
    endpoint.requests.clear()
    endpoint.default = reviewer
    resumed = await confer("precommit", path=str(repo), continuation_id=cancelled["continuation_id"])
    assert titles(resumed) == ["Fault in0", "Fault in11"] and "incomplete" not in resumed
    assert "step_0_0" not in steps_in(endpoint.requests) and is_last_pass(endpoint.last)


async def test_a_cancelled_panel_gives_the_findings_of_those_who_finished(confer, endpoint, repo):
    write_modules(repo, count=1, faults=(0,))
    endpoint.say(lambda request: held(request, asyncio.Event()), model="beta")
    started = await confer("precommit", path=str(repo), models=["alpha", "beta"], background=True)
    states = []
    while states != ["done", "answering"]:
        states = [m["status"] for m in (await confer("job", job_id=started["job_id"], wait_seconds=0.3))["members"]]

    cancelled = await confer("job", job_id=started["job_id"], cancel=True)

    assert [(f["title"], f["line"], f["found_by"]) for f in cancelled["findings"]] == [("Fault in0", 31, ["alpha"])]
    again = await confer("precommit", path=str(repo), continuation_id=cancelled["continuation_id"])
    assert again["since_last"]["still_there"] == 1


async def test_a_review_above_its_limit_is_refused_with_the_estimate_of_a_dry_run(confer, command, endpoint, repo):
    write_modules(repo)
    dry = await confer("precommit", path=str(repo), model="alpha", dry_run=True)
    usd = dry["estimate"]["cost_usd"]
    assert len(dry["estimate"]["models"]) == dry["parts"] + 1

    refused = await confer.error("precommit", path=str(repo), model="alpha", max_cost_usd=usd * 0.9)

    assert (
        refused["code"] == "BUDGET_EXCEEDED" and f"${usd:.2f}" in refused["content"] and "`only`" in refused["content"]
    )
    assert endpoint.requests == []
    assert "incomplete" not in await confer("precommit", path=str(repo), model="alpha", max_cost_usd=usd * 1.1)


async def test_the_limit_holds_for_a_review_in_one_part_too(confer, endpoint, repo):
    repo.write("small.py", "value = 1\n")

    refused = await confer.error("precommit", path=str(repo), model="alpha", max_cost_usd=0.001)

    assert (refused["code"], endpoint.requests) == ("BUDGET_EXCEEDED", [])


async def test_the_command_refuses_above_five_dollars_unless_told_otherwise(command, environment, endpoint, repo):
    write_modules(repo, faults=(9,))
    catalogue = Path(environment["CUSTOM_MODELS_CONFIG_PATH"])
    dear = catalogue.read_text(encoding="utf-8").replace('"output_price": 10', '"output_price": 500')
    catalogue.write_text(dear, encoding="utf-8")
    environment |= SMALL_PARTS
    endpoint.default = reviewer

    refused = await command("review", "--fail-on", "high", cwd=repo.path)
    assert (refused.code, "--max-cost" in refused.err, endpoint.requests) == (5, True, [])

    done = await command("review", "--fail-on", "high", "--max-cost", "50", cwd=repo.path)
    assert done.code == 1 and "Fault in9" in done.out


async def test_each_part_is_cross_checked_against_its_own_code(confer, endpoint, repo):
    write_modules(repo, faults=(0, 11))
    upheld = {"verdicts": [{"id": 1, "verdict": "upheld", "reason": "It is so."}]}
    endpoint.default = lambda request: upheld if "refute each claim" in request.question else reviewer(request)

    reply = await confer("precommit", path=str(repo), model="alpha", cross_check=True)

    assert [finding["cross_check"]["verdict"] for finding in reply["findings"]] == ["upheld", "upheld"]
    checks = [set(steps_in([request])) for request in endpoint.requests if "refute each claim" in request.question]
    assert sorted(("step_0_0" in shown, "step_11_0" in shown) for shown in checks) == [(False, True), (True, False)]
