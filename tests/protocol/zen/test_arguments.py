"""Every argument of Zen's tools, its older spellings and loose ones: each is sent, and its effect is shown."""

import json
from dataclasses import dataclass

import pytest
from PIL import Image

from tests.support.repository import Repository

CORE = "step step_number total_steps next_step_required continuation_id use_assistant_model"
NOTES = "findings relevant_files relevant_context"
FULL = f"{CORE} {NOTES} files_checked issues_found confidence images model temperature thinking_mode"
ZEN_ARGUMENTS = {
    "chat": "prompt absolute_file_paths images working_directory_absolute_path model temperature thinking_mode"
    " continuation_id",
    "debug": f"{FULL} hypothesis",
    "thinkdeep": f"{FULL} hypothesis problem_context focus_areas",
    "codereview": f"{FULL} hypothesis review_type review_validation_type focus_on standards severity_filter",
    "precommit": f"{FULL} hypothesis path compare_to include_staged include_unstaged precommit_type focus_on"
    " severity_filter",
    "analyze": f"{FULL} analysis_type output_format",
    "refactor": f"{FULL} hypothesis refactor_type focus_areas style_guide_examples",
    "testgen": f"{FULL} hypothesis",
    "secaudit": f"{FULL} hypothesis security_scope threat_level compliance_requirements audit_focus severity_filter",
    "docgen": f"{CORE} {NOTES} issues_found document_complexity document_flow update_existing"
    " comments_on_complex_logic num_files_documented total_files_to_document",
    "tracer": f"{CORE} {NOTES} files_checked confidence images model trace_mode target_description",
    "planner": f"{CORE} model is_step_revision revises_step_number is_branch_point branch_from_step branch_id"
    " more_steps_needed",
    "consensus": f"{CORE} findings relevant_files images models current_model_index model_responses",
    "challenge": "prompt",
    "apilookup": "prompt",
}
OTHER_SPELLINGS = {
    "chat": "files working_directory use_websearch question file session_id continuationId cwd context",
    "debug": "prompt files error_context runtime_info previous_attempts error_description relevant_methods"
    " backtrack_from_step use_websearch",
    "thinkdeep": "prompt files current_analysis",
    "codereview": "prompt files context focus_areas",
    "precommit": "prompt files original_request max_depth review_type base",
    "analyze": "prompt files question",
    "refactor": "prompt files",
    "testgen": "prompt files test_examples",
    "tracer": "prompt files",
    "consensus": "prompt files focus_areas",
}
REVIEW = {"summary": "Fine.", "findings": [{"file": "add.py", "line": 2, "severity": "low", "title": "A small matter"}]}


@dataclass
class Outcome:
    reply: dict
    requests: list

    @property
    def sent(self):
        return json.dumps([request.body for request in self.requests])


def sends(text):
    return lambda outcome: text in outcome.sent


def replies(text):
    return lambda outcome: text in json.dumps(outcome.reply)


def lacks(effect):
    return lambda outcome: not effect(outcome)


def asks_nobody(outcome):
    return not outcome.requests


TEXT = ("MARK", sends("MARK"))
TEXTS = (["MARK"], sends("MARK"))
FILES = (["{other}"], sends("content of the other file"))
FOLDER = ("{elsewhere}", sends("content found through the folder"), {"files": ["relative.py"]})
THREAD = ("{thread}", sends("An earlier question"))
SINCE = ("HEAD~1", sends("+committed = 1"))
FLAG = {"next_step_required": True}
SECOND = {"step_number": 2, "continuation_id": "{stepped}"}

# By argument, or by tool and argument: the value, its effect, and anything else that the call needs.
EFFECTS = {
    **dict.fromkeys(("step", "prompt", "question", "context", "findings", "hypothesis", "focus_on", "standards"), TEXT),
    **dict.fromkeys(("problem_context", "security_scope", "target_description", "error_context", "runtime_info"), TEXT),
    **dict.fromkeys(("previous_attempts", "error_description", "current_analysis", "original_request"), TEXT),
    **dict.fromkeys(("files_checked", "relevant_context", "relevant_methods", "focus_areas"), TEXTS),
    **dict.fromkeys(("absolute_file_paths", "relevant_files", "files", "style_guide_examples", "test_examples"), FILES),
    **dict.fromkeys(("working_directory_absolute_path", "working_directory", "cwd"), FOLDER),
    **dict.fromkeys(("continuation_id", "session_id", "continuationId"), THREAD),
    **dict.fromkeys(("compare_to", "base"), SINCE),
    "file": ("{other}", FILES[1]),
    "compliance_requirements": TEXTS,
    "issues_found": ([{"severity": "high", "description": "MARK"}], sends("MARK")),
    "images": (["{image}"], sends("data:image/png")),
    "model": ("beta", sends('"model": "beta"')),
    "temperature": (0.25, sends('"temperature": 0.25')),
    "thinking_mode": ("low", sends('"reasoning_effort": "low"')),
    "step_number": (7, replies('"step_number": 7')),
    "total_steps": (9, replies('"total_steps": 9')),
    "next_step_required": (True, asks_nobody),
    "use_assistant_model": (False, asks_nobody),
    "use_websearch": (True, replies("use_websearch does nothing")),
    "backtrack_from_step": (1, lacks(sends("A recorded step")), SECOND),
    "confidence": ("very_high", replies('"current_confidence": "very_high"')),
    "severity_filter": ("high", lacks(replies("A small matter"))),
    "review_type": ("performance", sends("Kind: performance")),
    "review_validation_type": ("internal", asks_nobody),
    "precommit_type": ("internal", asks_nobody),
    "path": ("{elsewhere}", sends("content found through the folder")),
    "include_staged": (False, lacks(sends("+in_index = 1"))),
    "include_unstaged": (False, lacks(sends("+    return a - b"))),
    "max_depth": (0, lacks(sends("in_nested = 1"))),
    "analysis_type": ("performance", sends("Kind: performance")),
    "output_format": ("actionable", sends("Format: actionable")),
    "refactor_type": ("modernize", sends("Kind: modernize")),
    "threat_level": ("critical", sends("Threat level: critical")),
    "audit_focus": ("owasp", sends("Focus: owasp")),
    "document_complexity": (False, sends("not obvious: no")),
    "document_flow": (False, sends("callees: no")),
    "update_existing": (False, sends("existing documentation: no")),
    "comments_on_complex_logic": (False, sends("intricate logic: no")),
    "num_files_documented": (2, replies("2 of 3 files"), {"total_files_to_document": 3}),
    "total_files_to_document": (3, replies("documentation_analysis_required")),
    "trace_mode": ("dependencies", sends("Mode: dependencies")),
    "is_step_revision": (True, lacks(sends("A recorded step")), SECOND),
    "revises_step_number": (1, lacks(sends("A recorded step")), SECOND),
    "is_branch_point": (True, sends("Branch from step 1"), SECOND),
    "branch_from_step": (1, sends("Branch from step 1"), SECOND),
    "branch_id": ("cheap", sends("Branch cheap"), SECOND),
    "more_steps_needed": (True, replies("pause_for_planning")),
    "models": ([{"model": "beta", "stance": "oppose"}, {"model": "gamma"}], sends("case against")),
    ("refactor", "confidence"): ("complete", asks_nobody),
    ("consensus", "step_number"): (2, asks_nobody, {"continuation_id": "{stepped}"}),
    ("consensus", "findings"): ("MARK", lambda outcome: replies("MARK")(outcome) and "MARK" not in outcome.sent),
    ("consensus", "use_assistant_model"): (False, lacks(sends('"model": "gamma"')), {"judge": "gamma"}),
    ("challenge", "prompt"): ("MARK", replies("MARK")),
    ("apilookup", "prompt"): ("MARK", replies("MARK")),
}
# Zen's server overrules these with its own state, and so does this one.
OVERRULED = {
    "total_steps": 9,
    "next_step_required": False,
    "current_model_index": 1,
    "model_responses": [{"a": "MARK"}],
}
CASES = [
    (tool, name)
    for table in (ZEN_ARGUMENTS, OTHER_SPELLINGS)
    for tool, names in table.items()
    for name in names.split()
    if not (tool == "consensus" and name in OVERRULED)
]


def filled(value, places):
    if isinstance(value, dict):
        return {key: filled(item, places) for key, item in value.items()}
    if isinstance(value, list):
        return [filled(item, places) for item in value]
    return value.format(**places) if isinstance(value, str) else value


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zen")
    repo, elsewhere = Repository(folder / "project"), Repository(folder / "elsewhere")
    repo.write("add.py", "def add(a, b):\n    return a + b\n")
    other = repo.write("other.py", "# content of the other file\n")
    repo.commit()
    repo.write("history.py", "committed = 1\n")
    repo.commit()
    repo.write("staged.py", "in_index = 1\n")
    repo.git("add", "staged.py")
    Repository(repo.path / "nested").write("inner.py", "in_nested = 1\n")
    elsewhere.write("relative.py", "# content found through the folder\n")
    Image.new("RGB", (4, 4)).save(folder / "image.png")
    code = repo.write("add.py", "def add(a, b):\n    return a - b\n")
    return {"code": code, "elsewhere": elsewhere, "other": other, "image": folder / "image.png"}


def usual(tool):
    if tool in ("challenge", "apilookup"):
        return {"prompt": "A claim"}
    common = {"files": ["{code}"], "auto_context": False}
    if tool == "chat":
        return common | {"prompt": "A question"}
    step = common | {"step": "A question", "step_number": 1, "total_steps": 2, "next_step_required": False}
    return step | ({"models": ["alpha", "beta"]} if tool == "consensus" else {"model": "alpha"})


@pytest.mark.parametrize("tool", ZEN_ARGUMENTS)
async def test_each_argument_has_its_effect(connect, endpoint, places, tool):
    """The effect must be absent without the argument, so that no check passes by accident."""
    endpoint.default = lambda _: REVIEW

    async def outcome(arguments):
        known = dict(places)
        if "{thread}" in str(arguments):
            known["thread"] = (await confer("chat", prompt="An earlier question"))["continuation_id"]
        if "{stepped}" in str(arguments):
            first = filled(usual(tool) | FLAG | {"step": "A recorded step"}, places)
            known["stepped"] = (await confer(tool, **first))["continuation_id"]
        before = len(endpoint.requests)
        reply, _ = await confer.attempt(tool, **filled(arguments, known))
        return Outcome(reply, endpoint.requests[before:])

    async with connect(CONFER_STORE="memory://") as confer:
        plain = await outcome(usual(tool))
        for name in (name for owner, name in CASES if owner == tool):
            value, effect, *needs = EFFECTS.get((tool, name)) or EFFECTS[name]
            arguments = usual(tool) | (needs[0] if needs else {})
            given = await outcome(arguments | {name: value})
            assert "code" not in given.reply, (name, given.reply)
            assert effect(given), name
            assert not effect(await outcome(arguments) if needs else plain), name


async def test_a_clients_copy_of_the_consensus_state_is_overruled(confer, endpoint):
    reply = await confer("consensus", step="Shard?", step_number=1, models=["alpha", "beta"], **OVERRULED)
    assert (reply["total_steps"], reply["next_step_required"], reply["model_consulted"]) == (2, True, "alpha")
    assert not any("MARK" in request.text for request in endpoint.requests)


async def test_two_spellings_of_one_argument_are_joined_or_refused(confer, endpoint, places):
    await confer("chat", prompt="First", question="Second", file=places["code"], files=[str(places["other"])])
    assert all(text in endpoint.last.question for text in ("First\n\nSecond", "a - b", "the other file"))
    refused = await confer.error("chat", prompt="Hello", continuation_id="one", session_id="two")
    assert "session_id means continuation_id" in refused["content"]


async def test_a_spelling_without_a_meaning_in_this_tool_is_refused_by_its_own_name(confer):
    assert "no argument 'question'" in (await confer.error("job", question="What?"))["content"]
    assert "no argument 'base'" in (await confer.error("chat", prompt="Hello", base="main"))["content"]


async def test_other_toolsets_keep_their_own_arguments(connect):
    async with connect(CONFER_TOOLSETS="all") as confer:
        session = (await confer("create_session", purpose="Notes"))["session_id"]
        await confer("add_message", continuation_id=session, content="The cache is stale")
        assert (await confer("search_context", session_id=session, query="stale"))["results"]
        await confer("write_knowledge", scope="global:default", content="Use UTC", context="time zones")


async def test_a_prompt_may_come_as_a_file_named_prompt_txt(confer, endpoint, repo):
    await confer("chat", prompt="", absolute_file_paths=[repo.write("prompt.txt", "A very long question")])
    assert "A very long question" in endpoint.last.question and "The full request is in" in endpoint.last.question
