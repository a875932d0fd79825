"""Reasoning stays out of an answer, and an answer about reasoning's tags stays whole."""

import json

from tests.support.endpoint import Say
from tests.support.wire_scripts import event

FINDING = {"severity": "high", "title": "The tag leaks", "detail": 'It prints Done.</think>Yes, and "a.</think>B".'}
REVIEW = json.dumps({"summary": "One fault.", "findings": [FINDING]})


def in_fields(reasoning, content=None, finish="stop"):
    delta = {"reasoning_content": reasoning, "content": content}
    return Say("", tail=event({"choices": [{"delta": delta, "finish_reason": finish}]}))


async def test_reasoning_is_left_out_in_any_familys_tags(confer, endpoint):
    tags = ("think", "THINK", "thinking", "thought", "reasoning", "seed:think", "mm:think")
    for text in (
        *(f"<{tag}>\nHm.\n</{tag}>\n\nThe answer." for tag in tags),
        "[THINK]Hm.[/THINK]The answer.",
        "◁think▷Hm.◁/think▷The answer.",
        "<|begin_of_thought|>Hm.<|end_of_thought|>\n<|begin_of_solution|>\nThe answer.\n<|end_of_solution|>",
        "<|START_THINKING|>Hm.<|END_THINKING|><|START_RESPONSE|>The answer.<|END_RESPONSE|>",
        "<|channel>thought\nHm.<channel|>The answer.",
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>The answer.<|return|>",
        "<think>Hm.</think>\n<answer>\nThe answer.\n</answer>",
        "<think>Hm.</think><think>Or?</think>The answer.",
        "<think>It asks about `</think>`, and </think> is a tag.</think>The answer.",
        'The user has a 5" disk.\nIt says `x`.\n</think>\n\nThe answer.',
        "Hm.</think>The answer.",
        "Hm. </think> The answer.",
        "Hm.[/THINK]The answer.",
        "</think>\n\nThe answer.",
    ):
        endpoint.say(text)
        assert (await confer("chat", prompt="Hello"))["content"] == "The answer.", text


async def test_an_answer_about_the_tags_is_kept_whole(confer, endpoint):
    for text in (
        "Split the text at </think> and keep the rest.",
        "Split at `</think>`. Then strip.",
        'Call text.split("</think>")[1] there.',
        "Use this:\n```\nreasoning\n</think>\nanswer\n```\nThat is all.",
        "It ends with:\n</think>\nNothing follows.",
        "Models write\n<think>\nthis\n</think>\nFirst.",
        "<think> opens the reasoning.",
        "</think> closes the reasoning.",
        "A whole answer.\n</think>",
        f"My review:\n{REVIEW}",
        '{"detail": "It prints this.\n</think>\nAnd more."}',
    ):
        endpoint.say(text)
        assert (await confer("chat", prompt="Hello"))["content"] == text


async def test_a_finding_that_quotes_the_tag_survives_wherever_the_reasoning_is(confer, endpoint, repo):
    files = [repo.write("a.py", "x = 1\n")]
    before, _, after = REVIEW.partition("</think>")
    for say in (
        REVIEW,
        f"<think>Hm.</think>{REVIEW}",
        f'Perhaps {{"findings": []}}.\n</think>\n{REVIEW}',
        in_fields("Hm.", REVIEW),
        in_fields(REVIEW),
        in_fields(before, after),
    ):
        endpoint.say(say)
        (finding,) = (await confer("codereview", prompt="Review", files=files))["findings"]
        assert finding["detail"] == FINDING["detail"]


async def test_a_draft_in_the_reasoning_is_never_taken_for_the_answer(confer, endpoint, repo):
    clean = json.dumps({"summary": "Fine.", "findings": []})
    files = [repo.write("a.py", "x = 1\n")]
    for say in (in_fields(f"Perhaps {clean}"), in_fields(f"{clean} But wait"), in_fields(clean, finish="length")):
        endpoint.say(say)
        assert "empty answer" in (await confer.error("codereview", prompt="Review", files=files))["content"]
    endpoint.say(in_fields(clean))
    assert "empty answer" in (await confer.error("chat", prompt="Hello"))["content"]
