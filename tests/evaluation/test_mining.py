"""Which commits become cases, as `confer eval --dry-run` lists them."""

import pytest

from evaluation.messages import announces_fix, may_bring_fault
from tests.evaluation.history import History, source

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


async def test_a_change_that_only_moved_the_fault_is_not_blamed(history, mined):
    other = "def double(number):\n    return number * 2\n"
    change = history.commit("Add the mean", {"old.py": other * 3 + FAULTY, "new.py": "LIMIT = 3\n"})
    history.commit("Split the module", {"old.py": other * 3, "new.py": "LIMIT = 3\n" + FAULTY})
    history.commit("Fix the divisor", {"new.py": "LIMIT = 3\n" + FIXED})
    assert await mined() == {change: [("old.py", 10)]}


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
