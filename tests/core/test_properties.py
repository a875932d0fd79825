"""What must hold for any input."""

import json
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from conf.errors import InputError
from conf.redaction import redact
from conf.text import decode, estimate_tokens
from conversation.fitting import fit
from conversation.history import Seen, View, to_messages
from conversation.turns import Turn
from tools.consultation.requests import wishes
from tools.findings.citations import Sources
from tools.findings.parsing import parse_review
from tools.pages import paginate, size_of
from workspace.excerpt import Excerpt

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


words = st.from_regex(r"w[a-z]{3,8}", fullmatch=True)
keys = st.sampled_from(
    ["summary", "findings", "issues", "title", "detail", "file", "line", "severity", "quote", "need"]
)
values = st.recursive(
    words | st.integers() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=5),
    max_leaves=15,
)
answers = st.builds(
    lambda before, items, more, cut, after: before + json.dumps({"findings": items} | more)[:cut] + after,
    st.sampled_from(["", "wbefore ", "```json\n", "{", '["']),
    st.lists(values, max_size=3),
    st.dictionaries(keys, values, max_size=3),
    st.none() | st.integers(0, 120),
    st.sampled_from(["", " wafter", "\n```", "}"]),
)


@settings(max_examples=400)
@given(answers | st.text())
def test_parsing_an_answer_never_raises_and_never_loses_a_word(answer):
    review = parse_review(answer, "model")
    wishes(answer)

    kept = review.text + json.dumps([vars(finding) for finding in review.findings])
    assert [word for word in re.findall(r"\bw[a-z]{3,8}\b", answer) if word not in kept] == []
    sources = Sources(Seen([Excerpt("a.py", answer)]))
    for finding in review.findings:
        sources.check(finding)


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
    text = decode(raw)
    if text is not None:
        assert "\r" not in text
        assert redact(text)[0].count("\n") == text.count("\n")
