"""Which commits become cases, as `confer eval --dry-run` lists them."""

import pytest

from evaluation.messages import announces_fix, may_bring_fault
from tests.evaluation.history import History, reviewer, source

FAULTY, FIXED = source("mean"), source("mean", "len(values)")


@pytest.fixture
def mined(evaluate):
    async def cases(*arguments, **options):
        done = await evaluate("--dry-run", "--json", *arguments, **options)
        assert done.code == 0, done.out
        return {case["commit"]: [tuple(each.values()) for each in case["lines"]] for case in done.json["changes"]}

    return cases


async def test_a_fault_is_traced_through_a_rename_a_shift_and_new_indentation(history, mined):
    change = history.commit("Add the mean", {"my stats.py": FAULTY})
    history.commit("Rename it", {"my stats.py": None, "données.py": FAULTY})
    history.commit("Use tabs", {"données.py": "LIMIT = 3\n\n" + FAULTY.replace("    ", "\t")})
    history.commit("Fix the divisor", {"données.py": "LIMIT = 3\n\n" + FIXED.replace("    ", "\t")})
    assert await mined() == {change: [("my stats.py", 4)]}


async def test_a_slip_in_an_older_line_is_blamed_even_if_it_only_took_something_out(history, mined):
    right = "ok = user and age >= sum(ages) / len(ages)\n"
    history.commit("Add the check", {"check.py": right})
    changes = set()
    for old, new in [(">=", ">"), ("user and ", ""), ("/", "//"), ("len(ages)", "(len(ages) - 1)")]:
        changes.add(history.commit("Tidy the check", {"check.py": right.replace(old, new)}))
        history.commit("Fix the check", {"check.py": right})
    assert await mined() == {change: [("check.py", 1)] for change in changes}


async def test_a_change_that_only_moved_the_fault_is_not_blamed(history, mined):
    other = "def double(number):\n    return number * 2\n"
    change = history.commit("Add the mean", {"old.py": other * 3 + FAULTY, "new.py": "LIMIT = 3\n"})
    history.commit("Split the module", {"old.py": other * 3, "new.py": "LIMIT = 3\n" + FAULTY})
    history.commit("Fix the divisor", {"new.py": "LIMIT = 3\n" + FIXED})
    assert await mined() == {change: [("old.py", 10)]}


async def test_nor_is_one_that_moved_a_line_too_short_for_git_to_follow(history, mined):
    others = "".join(f"value{number} = {number}\n" for number in range(5))
    history.commit("Add values", {"values.py": f"n = 0\n{others}"})
    history.commit("Set it last", {"values.py": f"{others}n = 0\n"})
    history.commit("Fix the count", {"values.py": f"{others}n = 1\n"})
    [change] = history.bugs(1)
    assert list(await mined()) == [change]


async def test_nor_is_one_that_wrote_little_of_what_was_corrected(history, mined):
    history.commit("Add the base", {"base.py": "base = commits[index].hash\n"})
    history.commit("Make it a method", {"base.py": "base = commits[index].hash()\n"})
    history.commit("Fix the first commit", {"base.py": "base = root_or_first\n"})
    [change] = history.bugs(1)
    assert list(await mined()) == [change]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: f"# é\n{text}".encode("latin-1"),
    ],
    ids=["CRLF", "BOM", "Latin-1"],
)
async def test_files_as_people_save_them_give_their_cases(history, mined, saved):
    change = history.commit("Add the mean", {"stats.py": saved(FAULTY)})
    history.commit("Fix the divisor", {"stats.py": saved(FIXED)})
    assert await mined() == {change: [("stats.py", 5 if isinstance(saved(""), bytes) else 4)]}


async def test_what_is_no_fault_or_shows_no_line_is_skipped(history, mined):
    said = 'def greet():\n    return "Welcome to the shopp, friend"\n'
    many = "".join(f"value{number} = {number}\n" for number in range(1200))
    decoys = {
        "typo.py": (FAULTY, FIXED, "Fix a typo"),
        "comment.py": (FAULTY, FAULTY.replace("The mean", "The average"), "Fix it"),
        "layout.py": (FAULTY, FAULTY.replace("(len(values) - 1)", "(\n        len(values)-1\n    )"), "Fix it"),
        "quotes.js": ("let mode = 'fast'\n", 'let mode = "fast";\n', "Fix it"),
        "message.py": (said, said.replace("shopp", "shop"), "Fix it"),
        "version.py": ('VERSION = "1.4.2"\n', 'VERSION = "1.5.0"\n', "Fix it"),
        "help.go": ("var help = `\n  --size N\n`\n", "var help = `\n  --size=N\n`\n", "Fix it"),
        "import.js": ("const a = require('./a')\n", "const a = require('../a')\n", "Fix it"),
        "room.py": ("a = 1\nb = 2\nc = 3\n", "b = 2\nc = 3\nassert b\na = 1\n", "Fix it"),
        "name.py": (FAULTY, FAULTY.replace("values", "numbers"), "Fix it"),
        "guard.py": (FAULTY, FAULTY.replace("    total =", "    assert values\n    total ="), "Fix it"),
        "feature.py": (FAULTY, FIXED, "Divide by the length"),
        "tests/test_mean.py": (FAULTY, FIXED, "Fix it"),
        "notes.md": (FAULTY, FIXED, "Fix it"),
        "huge.py": (FAULTY + many, FIXED + many, "Fix it"),
        "rewrite.py": (many[:400], many[:400].replace("= ", "= -"), "Fix it"),
    }
    for name, (before, after, subject) in decoys.items():
        history.commit("Add more", {name: before})
        history.commit(subject, {name: after})
    [change] = history.bugs(1)
    assert list(await mined()) == [change]


async def test_two_fixes_of_one_change_are_one_case_and_the_latest_cases_come_first(history, mined):
    older = history.bugs(2)
    change = history.commit("Add both", {"a.py": FAULTY, "b.go": "package b\n\nvar most = 1 << 31\n"})
    history.commit("Fix the divisor", {"a.py": FIXED})
    history.commit("Fix an overflow", {"b.go": "package b\n\nvar most = 1 << 30\n"})
    cases = await mined("--cases", "2")
    assert list(cases.items()) == [(change, [("a.py", 4), ("b.go", 3)]), (older[1], [("mean1.py", 4)])]


async def test_a_backported_fault_is_one_case(history, repo, mined):
    repo.git("branch", "stable")
    history.bugs(1)
    repo.git("switch", "-q", "stable")
    history.commit("Begin the release", {"VERSION": "1\n"})
    history.bugs(1)
    repo.git("merge", "-q", "--no-edit", "main")
    assert len(await mined()) == 1


async def test_a_clone_that_lacks_some_files_gives_the_other_cases(history, repo, evaluate, endpoint):
    history.commit("Add data", {"large.bin": "data\n"})
    lost = history.commit("Add a draft", {"stats.py": FAULTY})
    history.commit("Extend it", {"stats.py": FAULTY + "more = 1\n"})
    history.commit("Fix the divisor", {"stats.py": FIXED + "more = 1\n"})
    history.bugs(1)
    for blob in repo.git("rev-parse", "HEAD:large.bin", f"{lost}:stats.py").split():
        (repo.path / ".git" / "objects" / blob[:2] / blob[2:]).unlink()
    endpoint.default = reviewer(alpha=[0])
    report = (await evaluate("--yes", "--json")).json
    assert (report["cases"], report["models"][0]["caught"]) == (1, 1)
    assert "could not be traced" in report["warnings"][0]


async def test_a_fault_in_the_first_commit_is_a_case(repo, mined):
    [change] = History(repo).bugs(1)
    assert list(await mined()) == [change]


async def test_the_end_of_a_shallow_clone_is_not_blamed(history, repo, evaluate, tmp_path):
    changes = history.bugs(2)
    repo.git("clone", "-q", "--depth=4", repo.path.as_uri(), str(tmp_path / "shallow"))
    done = await evaluate("--dry-run", "--json", cwd=tmp_path / "shallow")
    assert [case["commit"] for case in done.json["changes"]] == changes[1:]
    assert "git fetch --unshallow" in done.json["warnings"][0]


async def test_a_change_that_a_review_could_not_read_is_left_out_with_the_reason(history, evaluate):
    history.commit("Configure", {".confer.toml": "[review]\nexclude = ['skipped.py']\n"})
    history.commit("Add the mean", {"skipped.py": FAULTY, "other.py": "other = 1\n"})
    history.commit("Fix the divisor", {"skipped.py": FIXED})
    [change] = history.bugs(1)
    plan = (await evaluate("--dry-run", "--json")).json
    assert [case["commit"] for case in plan["changes"]] == [change]
    assert "passes over" in plan["warnings"][0]


async def test_a_folder_without_cases_is_told_why(repo, evaluate, tmp_path, endpoint):
    async def refusal(**options):
        done = await evaluate("--yes", **options)
        assert done.code == 2
        return " ".join(done.err.split())

    assert "not in a git repository" in await refusal(cwd=tmp_path)
    assert "no commits yet" in await refusal()
    History(repo).commit("Add the mean", {"stats.py": FAULTY})
    assert "No commit's subject says that it fixes a bug" in await refusal()
    repo.git("config", "remote.origin.partialclonefilter", "blob:none")
    assert "partial clone" in await refusal()
    assert endpoint.requests == []


@pytest.mark.parametrize(
    ("subject", "is_fix"),
    [
        ("fix(etag): copy pending bytes", True),
        ("Fix the rounding in format_price", True),
        ("Fix the merge of overlapping ranges", True),
        ("Fix a crash in export", True),
        ("Add paging, fixes #12", False),
        ("Avoid a panic on empty input", True),
        ("Print the whole panic message", False),
        ("Fix the docs", False),
        ("fix: reduce the code size", False),
        ("Start the branch for a bugfix release", False),
        ("Add a prefix", False),
    ],
)
def test_a_subject_announces_a_fix(subject, is_fix):
    assert announces_fix(subject) == is_fix


def test_a_feature_may_bring_a_fault_whatever_it_is_about():
    assert may_bring_fault("Add a command to rename and move files")
    assert not may_bring_fault("Move the parser")
    assert not may_bring_fault("Add type hints")
