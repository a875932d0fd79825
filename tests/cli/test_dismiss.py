"""`confer dismiss`, the files that a team shares, and the figures in `confer usage`."""

import re
from functools import partial

import pytest

from storage.backends import open_store
from tests.review.reviewed_project import (
    INJECTION,
    PRECISION,
    REASON,
    SOURCE,
    ZERO,
    ZERO_REWORDED,
    Reviewer,
    answer,
    titles,
)


@pytest.fixture
def project(repo):
    repo.write("shop.py", SOURCE)
    repo.commit()
    return repo


@pytest.fixture
def run(command, project):
    return partial(command, cwd=project.path)


@pytest.fixture
def reviewer(confer, endpoint, project):
    return Reviewer(confer, endpoint, project.path)


@pytest.fixture
async def ci(connect, endpoint, project):
    """A reviewer on a machine with an empty store."""
    async with connect(CONFER_STORE="memory://") as confer:
        yield Reviewer(confer, endpoint, project.path)


@pytest.fixture
def share(run, reviewer, project):
    async def write(report, reason=REASON):
        done = await run("dismiss", await reviewer.id_of(report), "--reason", reason, "--share", "--json")
        return project.path / done.json["shared_file"]

    return write


async def test_a_dismissal_opens_the_gate_until_it_is_undone(run, endpoint):
    async def gate(*options):
        endpoint.say(answer(ZERO))
        return await run("review", "shop.py", "--fail-on", "high", *options)

    first = await gate()
    finding_id = re.search(r"id (\w{8}) ·", first.out)[1]
    await run("dismiss", finding_id, "--reason", REASON)
    hidden = await gate()
    shown = await gate("--show-dismissed")
    sarif = await gate("--show-dismissed", "--format", "sarif")
    exported = await run("threads", "export", "last")
    (listed,) = (await run("dismiss", "--list", "--json")).json["dismissals"]
    await run("dismiss", finding_id, "--undo")

    assert [first.code, hidden.code, shown.code, sarif.code, (await gate()).code] == [1, 0, 0, 0, 1]
    assert "1 dismissed" in hidden.out
    assert ZERO["title"] not in hidden.out
    assert all(finding_id in done.out and REASON in done.out for done in (shown, exported))
    (result,) = sarif.json["runs"][0]["results"]
    assert (result["properties"]["id"], result["suppressions"][0]["justification"]) == (finding_id, REASON)
    assert (listed["id"], listed["file"], listed["reason"], listed["shared"]) == (finding_id, "shop.py", REASON, False)


@pytest.mark.parametrize(
    "arguments", [[], ["0123abcd"], ["0123abcd", "--undo"], ["0123abcd", "--reason", "No."], ["--list", "--undo"]]
)
async def test_a_mistake_is_a_usage_error(run, arguments):
    done = await run("dismiss", *arguments)

    assert (done.code, done.out) == (2, "")
    assert "Traceback" not in done.err


async def test_a_shared_dismissal_holds_in_ci_and_has_no_secret(share, ci, project, endpoint):
    secret = 'DB_PASSWORD = "Tr0ub4dor3xQ9"'
    text = (await share(ZERO | {"detail": f"An empty list fails. {secret}"}, f"{REASON} {secret}")).read_text("utf-8")
    project.write("shop.py", "# Moved.\n" + SOURCE)

    reply = await ci(ZERO_REWORDED, PRECISION)

    assert titles(reply) == [PRECISION["title"]]
    assert REASON in endpoint.last.text
    assert REASON in text
    assert "Tr0ub4dor3xQ9" not in text
    assert str(project) not in text


async def test_a_change_cannot_dismiss_its_own_findings(share, ci, project, endpoint):
    project.git("switch", "-q", "-c", "feature")
    project.write("shop.py", SOURCE + "# An edit.\n")
    await share(ZERO)
    replies = [await ci(ZERO, tool="precommit")]
    project.commit()
    replies += [await ci(ZERO, tool="precommit", compare_to=base) for base in ("main", "main..feature")]
    endpoint.say(answer(ZERO))
    piped = {"stdin.diff": project.git("diff", "main")}
    replies.append(await ci.confer("codereview", path=str(project), inline_files=piped))

    assert [titles(reply) for reply in replies] == [[ZERO["title"]]] * 4
    assert not any("dismissed findings in" in request.text for request in endpoint.requests)


async def test_the_base_dismisses_for_a_branch_that_left_it_earlier(share, ci, project):
    project.git("branch", "feature")
    await share(ZERO)
    project.commit()
    project.write("shop.py", SOURCE + "# An edit.\n")
    uncommitted = await ci(ZERO, tool="precommit")
    project.git("switch", "-q", "feature")
    project.commit()

    assert uncommitted["dismissed"] == (await ci(ZERO, tool="precommit", compare_to="main"))["dismissed"] == 1


async def test_two_branches_dismissals_merge_and_one_is_undone(share, run, ci, project):
    project.git("switch", "-q", "-c", "feature")
    file = await share(ZERO)
    project.commit()
    project.git("switch", "-q", "main")
    await share(PRECISION)
    project.commit()
    project.git("merge", "-q", "feature")
    both = await ci(ZERO, PRECISION)
    await run("dismiss", file.stem, "--undo")

    assert both["dismissed"] == 2
    assert titles(await ci(ZERO, PRECISION)) == [ZERO["title"]]


@pytest.mark.parametrize(
    ("old", "new"), [('  "by"', '<<<<<<< HEAD\n  "by"'), ('"high"', '"harmless"'), ('"id": "', '"id": "0')]
)
async def test_a_damaged_file_is_named_with_its_line_and_mutes_nothing(share, ci, old, new):
    file = await share(ZERO)
    text = file.read_text(encoding="utf-8")
    file.write_text(text.replace(old, new), encoding="utf-8")

    reply = await ci(ZERO)

    line = text.partition(old)[0].count("\n") + 1
    assert titles(reply) == [ZERO["title"]]
    assert [warning.partition(": ")[0] for warning in reply["warnings"]] == [f"{file}, line {line}"]


async def test_sharing_does_not_write_through_a_link(run, reviewer, project, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (project.path / ".confer").symlink_to(tmp_path / "elsewhere")

    done = await run("dismiss", await reviewer.id_of(ZERO), "--reason", REASON, "--share")

    assert done.code == 2
    assert list((tmp_path / "elsewhere").iterdir()) == []


async def test_a_copy_of_the_store_keeps_dismissals_for_ever(run, reviewer, connect, endpoint, project, tmp_path):
    await reviewer.dismiss(ZERO)
    copy = f"sqlite:///{tmp_path / 'copy.db'}"
    assert (await run("store", "copy", "current", copy)).code == 0

    async with connect(CONFER_STORE=copy) as confer:
        assert (await Reviewer(confer, endpoint, project.path)(ZERO))["dismissed"] == 1
    store = open_store(copy, {})
    assert [record.expires_at for record in await store.scan("dismissal/")] == [None]
    await store.aclose()


async def test_usage_counts_each_finding_once_and_outlives_the_thread(run, confer, endpoint, project, tmp_path):
    refutation = {"id": 1, "verdict": "refuted", "reason": "It is checked.", "file": "shop.py", "line": 10}
    endpoint.say(answer(ZERO, INJECTION, PRECISION), answer(ZERO, INJECTION), answer(ZERO), model="alpha")
    verdicts = {"verdicts": [refutation | {"quote": "if numbers is None:"}]}
    endpoint.say(answer(ZERO, INJECTION), verdicts, answer(ZERO, INJECTION), answer(ZERO), model="beta")
    first = await confer("codereview", files=[f"{project}/shop.py"], models=["alpha", "beta"], cross_check=True)
    thread = first["continuation_id"]
    await confer("codereview", continuation_id=thread)
    (zero,) = (await confer("codereview", continuation_id=thread))["findings"]
    await confer("dismiss", finding_id=zero["id"], reason=REASON, path=str(project))
    await run("threads", "delete", thread, "--yes")

    rows = (await run("usage", "--json")).json["by_model"]
    table = (await run("usage")).out
    await run("dismiss", zero["id"], "--undo")
    undone = (await run("usage", "--json")).json["by_model"]

    figures = {row["model"]: [row[key] for key in ("findings", "gone", "dismissed", "refuted")] for row in rows}
    assert figures == {"alpha": [3, 1, 1, 1], "beta": [2, 1, 1, 0]}
    assert re.search(r"Findings +Gone +Dismissed +Refuted", table)
    assert re.search(r"alpha +3 +1 +1 +1", table)
    assert [row["dismissed"] for row in undone] == [0, 0]
    assert not any(INJECTION["detail"].encode() in file.read_bytes() for file in tmp_path.rglob("confer.db*"))
