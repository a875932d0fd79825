"""What must hold for any input."""

import io
import json
import re
from collections import Counter
from contextlib import suppress
from typing import get_args

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from checks.edits import ProjectFiles, changes_in
from consultation.code_requests import requested_files
from conversation.fitting import fit
from conversation.history import Seen, View, to_messages
from conversation.turns import Turn
from foundation.decoding import decode
from foundation.errors import InputError
from foundation.pages import paginate, size_of
from foundation.redaction import redact
from foundation.text import estimate_tokens
from providers.cli.output import CliOutput
from review.citations import CitationChecker
from review.finding import SEVERITIES, Verdict
from review.parsing import parse_review
from tests.providers.cli.conftest import claude, codex, gemini
from workspace.excerpt import Excerpt
from workspace.file_access import FileAccess

texts = st.builds(lambda piece, count: piece * count, st.sampled_from(["a ", "é\n", "語", '"\\']), st.integers(1, 600))
excerpts = st.builds(
    Excerpt, st.sampled_from("abcd"), texts, st.integers(0, 9), st.booleans(), st.sampled_from(["named", "found"])
)
questions = st.builds(
    lambda text, files: Turn("user", text, "chat", "me", "agent", excerpts=files), texts, st.lists(excerpts, max_size=4)
)


@settings(max_examples=150)
@given(st.lists(st.tuples(questions, texts), min_size=1, max_size=12), st.integers(100, 6000))
def test_a_growing_thread_never_exceeds_its_budget_and_keeps_its_prefix_between_cuts(exchanges, budget):
    turns, view, previous = [], View(), []
    for question, answer in exchanges:
        try:
            fitted = fit(turns, question, view, budget)
        except InputError:
            assert estimate_tokens(question.text) > budget - 10
            continue
        messages = to_messages(fitted.turns)
        assert sum(estimate_tokens(message.text) for message in messages) <= fitted.tokens <= budget
        assert [message.role for message in messages] == (["user", "assistant"] * len(messages))[: len(messages)]
        assert messages[-1].text.endswith(question.text)
        if fitted.view == view:
            assert messages[: len(previous)] == previous
        view, previous = fitted.view, messages
        for turn in (fitted.question, Turn("assistant", answer, "chat", "model", "model")):
            turns.append(Turn.from_json(turn.to_json(), len(turns) + 1))


@given(st.lists(st.sampled_from(["public", "private", "agent_only", "admin_only"])), st.integers(50, 500))
def test_only_public_turns_reach_a_provider(visibilities, budget):
    turns = [
        Turn("user", f"<{visibility}>", "add_message", "me", "agent", visibility=visibility, id=number)
        for number, visibility in enumerate(visibilities, 1)
    ]

    (message,) = to_messages(fit(turns, Turn("user", "?", "chat", "me", "agent"), View(), budget).turns)

    assert not re.search("private|_only", message.text)


words = st.integers(0, 9999).map("w{:04}".format)
keys = st.sampled_from(
    [
        *("summary", "findings", "issues", "need", "other"),
        *("file", "location", "line", "lines", "quote", "code", "severity", "kind"),
        *("title", "message", "detail", "description", "fix", "suggestion"),
    ]
)
values = st.recursive(
    words | st.integers() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=5),
    max_leaves=15,
)
answers = st.builds(
    lambda before, items, more, cut, after: before + json.dumps({"findings": items} | more)[:cut] + after,
    st.sampled_from(["", "w0001 ", "```json\n", "{", '["']),
    st.lists(values | st.dictionaries(keys, words, min_size=3), max_size=3),
    st.dictionaries(keys, values, max_size=3),
    st.none() | st.integers(0, 120),
    st.sampled_from(["", " w0002", "\n```", "}"]),
)
prose = st.text(st.characters(codec="utf-8", exclude_characters="{[<`"))  # which opens no JSON, edit or fence


def nested(key, depth=100_000, *, closed=True):
    return f'{{"{key}": ' + "[" * depth + ("]" * depth + "}") * closed


def deep(key):
    """JSON around the limit on nesting, and past what any parser's stack holds."""
    return st.builds(nested, st.just(key), st.sampled_from([63, 64, 300, 2000, 100_000]), closed=st.booleans())


@settings(max_examples=300)
@given(answers | deep("findings").map("w0003 {}".format))
@example('{"summary": "w0001", "review": {"findings": ["w0002"]}}')
def test_parsing_an_answer_never_raises_and_never_loses_a_word(answer):
    review = parse_review(answer, "model")
    requested_files(answer)

    kept = review.text + json.dumps([finding.to_json() for finding in review.findings])
    assert [word for word in re.findall(r"w\d{4}", answer) if word not in kept] == []
    sources = CitationChecker(Seen([Excerpt("a.py", answer)]))
    for finding in review.findings:
        sources.check(finding)


@given(prose | deep("findings").filter(lambda answer: len(answer) > 200))
def test_an_answer_that_is_no_review_is_passed_on_whole(answer):
    review = parse_review(answer, "model")

    assert (review.text, review.findings, review.parsed) == (answer, [], False)


said = st.text(min_size=1).map(str.strip).filter(bool)
reported = st.fixed_dictionaries(
    {"file": words, "line": st.integers(1, 9999), "severity": st.sampled_from(SEVERITIES)}
    | dict.fromkeys(("title", "detail", "fix", "quote"), said)
)


@given(prose, st.lists(reported, max_size=3), prose, st.sampled_from(["{}", "```json\n{}\n```"]))
def test_a_review_keeps_each_field_in_its_place_and_the_prose_around_it(before, findings, after, frame):
    gap = "" if findings else "\n"  # in mid-sentence, an empty list is a quotation
    review = parse_review(before + gap + frame.format(json.dumps({"findings": findings})) + gap + after, "model")

    assert [finding.to_json() for finding in review.findings] == [
        finding | {"found_by": ["model"], "citation": "missing"} for finding in findings
    ]
    assert (review.text.split(), review.parsed) == (before.split() + after.split(), True)


@given(prose, st.sampled_from(["need", "files_needed"]), st.lists(said | values, max_size=5))
@example("", "need", ["NONE", "a.py", "n/a"])
def test_a_request_for_code_gives_each_name_once_unless_it_is_part_of_an_answer(remark, key, wanted):
    request = json.dumps({key: wanted})

    names = [name for name in wanted if isinstance(name, str) and name.lower() not in ("none", "nothing", "n/a")]
    assert requested_files(remark[:400] + request) == sorted(set(names), key=names.index)
    assert requested_files(remark.ljust(401) + request) == []
    assert requested_files(json.dumps({key: wanted, "findings": ["A fault."]})) == []


@given(prose | deep("need"))
def test_other_text_requests_nothing(answer):
    assert requested_files(answer) == []


lines = st.text(" \tab.*\\(é語<>", max_size=8)


@given(st.lists(lines, min_size=1, max_size=6), st.lists(lines, max_size=3), st.sampled_from(["\n", "\r\n"]), st.data())
def test_an_edit_changes_the_lines_that_it_quotes_and_no_other_byte(tmp_path, old, new, newline, data):
    old = [f"{number}:{line}" for number, line in enumerate(old)]
    start = data.draw(st.integers(0, len(old) - 1))
    end = data.draw(st.integers(start + 1, len(old)))
    new = [f"+{line}" for line in new]

    def text(part, ending="\n"):
        return "".join(line + ending for line in part)

    tree = ProjectFiles(tmp_path, FileAccess(tmp_path), {"a.txt": text(old, newline).encode()})
    edit = f'<edit path="a.txt">\n<old>\n{text(old[start:end])}</old>\n<new>\n{text(new)}</new>\n</edit>'

    (change,) = changes_in(f"Done.\n{edit}", tree)

    assert (change.path, change.after) == ("a.txt", text(old[:start] + new + old[end:], newline).encode())
    with pytest.raises(InputError, match="never closed"):
        changes_in(edit[: data.draw(st.integers(len('<edit path="a.txt">'), len(edit) - 1))], tree)


bodies = st.lists(st.sampled_from(["<old>\n", "</old>\n", "<new>\n", "</new>\n", "a\n", "```\n"]) | st.text())


@pytest.mark.parametrize("path", ["a.txt", "b/../c.txt", "a.txt/d", "../e.txt", ".env", ".git/config", "", "\0"])
@settings(max_examples=25)
@given(edits=st.lists(st.tuples(st.sampled_from(["write", "edit", "delete"]), bodies), min_size=1, max_size=2))
def test_any_edits_are_refused_or_stay_in_the_project_and_write_nothing(tmp_path, path, edits):
    answer = "".join(f'<{kind} path="{path}">\n{"".join(body)}\n</{kind}>\n' for kind, body in edits)

    with suppress(InputError):
        changes = changes_in(answer, ProjectFiles(tmp_path, FileAccess(tmp_path), {"a.txt": b"a\n"}))
        assert {change.path for change in changes} <= {"a.txt", "a.txt/d", "c.txt"}

    assert list(tmp_path.iterdir()) == []


positions = st.sampled_from(
    [("for", "for"), ("**Against**.", "against"), ("Yes", "for"), ("undecided, so far", "undecided")]
)
arguments = prose.map("Well. {}".format).filter(lambda text: "position" not in text.lower()) | deep("for")


@settings(max_examples=30)
@given(st.lists(st.tuples(arguments, st.lists(positions, max_size=2)), min_size=2, max_size=2))
async def test_a_consensus_counts_each_last_stated_position_and_keeps_each_answer(confer, endpoint, members):
    written = [text + "".join(f"\nPOSITION: {spelled}" for spelled, _ in stated) for text, stated in members]
    meant = [stated[-1][1] if stated else "unstated" for _, stated in members]
    for model, answer in zip(("alpha", "beta"), written, strict=True):
        endpoint.say(answer, model=model)

    reply = await confer("consensus", prompt="Ship it?", models=["alpha", "beta"])

    assert [answer["position"] for answer in reply["answers"]] == meant
    assert [answer["content"].strip() for answer in reply["answers"]] == [answer.strip() for answer in written]
    assert reply["tally"] == Counter(meant)


CLAIMS = [
    {"file": "a.py", "line": 1, "quote": "a = 1 / 0", "severity": "high", "title": "Division by zero"},
    {"file": "a.py", "line": 2, "quote": "eval(text)", "severity": "low", "title": "Runs its input"},
]
verdicts = st.fixed_dictionaries(
    {"id": st.integers(0, 3), "verdict": st.sampled_from(get_args(Verdict)) | values, "reason": words}
)


@settings(max_examples=40)
@given(st.lists(verdicts, min_size=1, unique_by=lambda verdict: verdict["id"]) | arguments | deep("verdicts"))
async def test_a_cross_check_drops_no_finding_and_invents_no_verdict(confer, endpoint, answer):
    readable = isinstance(answer, list)
    endpoint.say({"findings": CLAIMS}, model="alpha")
    endpoint.say({"findings": []}, {"verdicts": answer} if readable else answer, model="beta")
    files = {"a.py": "a = 1 / 0\neval(text)\n"}

    reply = await confer("codereview", inline_files=files, models=["alpha", "beta"], cross_check=True)

    checks = {finding["line"]: finding["cross_check"] for finding in reply["findings"]}
    assert sorted(checks) == [1, 2]
    for number, check in checks.items():
        stated = next((item for item in answer if item["id"] == number), {}) if readable else {}
        assert check["verdict"] == ("upheld" if stated.get("verdict") == "upheld" else "unsure")  # none quotes a line
        assert stated.get("reason", "No verdict") in check["reason"]
    assert readable or answer.strip() in "".join(reply["warnings"])


event_types = st.sampled_from(["assistant", "result", "item.completed", "turn.completed", "message", "error"])
noise = st.binary() | (values | st.fixed_dictionaries({"type": event_types})).map(lambda v: json.dumps(v).encode())


def read_output(events, text, stray, size):
    """What a CLI's events come to, with a stray line before each and the bytes arriving `size` at a time."""
    printed = b"".join(stray + b"\n" + json.dumps(event, ensure_ascii=False).encode() + b"\n" for event in events(text))
    output = CliOutput(events.__name__, io.StringIO())
    for start in range(0, len(printed), size):
        output.feed(printed[start : start + size])
    return output.answer.strip(), output.complete, output.usage.input_tokens, output.usage.output_tokens


@given(st.sampled_from([claude, codex, gemini]), said, noise, st.integers(1, 200))
def test_a_clis_answer_survives_stray_lines_and_any_split_of_its_bytes(events, text, stray, size):
    assert read_output(events, text, stray, size) == (text, True, 100, 20)


@given(st.sampled_from([claude, codex, gemini]), deep("type"))
def test_a_clis_answer_survives_deeply_nested_json(events, stray):
    assert read_output(events, "An answer.", stray.encode(), 65536) == ("An answer.", True, 100, 20)


@given(st.sampled_from([claude, codex, gemini]), values.filter(lambda value: not isinstance(value, int)))
def test_a_clis_token_count_that_is_no_number_costs_only_the_usage(events, count):
    output = CliOutput(events.__name__, io.StringIO())
    for event in events("An answer."):
        line = json.dumps(event).replace('"output_tokens": 20', f'"output_tokens": {json.dumps(count)}')
        output.feed(f"{line}\n".encode())

    assert (output.answer.strip(), output.complete, output.usage) == ("An answer.", True, None)


@given(st.text() | texts, st.lists(st.tuples(texts, texts), max_size=6), st.integers(1000, 4000))
def test_pages_fit_and_add_up_to_the_reply(content, members, size):
    listed = [{"model": f"m{n}", "content": said * 3, "note": note} for n, (said, note) in enumerate(members)]
    reply = {"continuation_id": "c" * 36, "status": "complete", "content": content * 4, "answers": listed}

    pages = paginate(reply, "job_" + "0" * 20, size)

    joined = []
    for item in (item for page in pages for item in page.get("answers", [])):
        if item.get("continued"):
            joined[-1] |= {key: joined[-1].get(key, "") + text for key, text in item.items() if key != "continued"}
        else:
            joined.append(dict(item))
    assert ("".join(page.get("content", "") for page in pages), joined) == (content * 4, listed)
    assert max(map(size_of, pages)) <= size


@given(st.binary() | st.text().map(str.encode))
def test_any_bytes_are_binary_or_text_whose_lines_survive_redaction(raw):
    decoded = decode(raw)
    if decoded is not None:
        text = decoded.text
        assert "\r" not in text
        assert redact(text)[0].count("\n") == text.count("\n")
