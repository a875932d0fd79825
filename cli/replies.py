"""A tool's reply for a person: the answer on stdout, and what it took on stderr."""

import json
from collections.abc import Callable
from dataclasses import replace

from accounting.spend import dollars
from cli.findings import show_review
from cli.saving import save_patch
from cli.terminal import note, plain, say, short_path, show_markdown, show_table, warn
from conf.settings import load_settings
from foundation.text import counted
from review.review import Review
from tools.base import Reply

ReplyPrinter = Callable[[Reply], None]

_ENVELOPE = ("continuation_id", "continuation_offer", "status", "code", "warnings", "files", "usage", "metadata")
_REVIEW = ("findings", "set_aside", "unparsed", "since_last", "filtered_out")
_BODY = ("content", "answers", "partial", *_REVIEW, "tally", "judge")
_VERDICT = ("incomplete", "coverage")
_ADDITIONS = {"added": "related file", "rules": "rule file"}
_FOR_AGENTS = ("next_steps", "files_needed")


def show_reply(reply: Reply, body: ReplyPrinter | None = None) -> None:
    """Print a reply. `body` prints the tool's own keys; a failure and a dry run look the same for every tool."""
    if reply.get("status") == "error":
        _show_answers(reply.get("partial", []), "unfinished")
        _show_salvage(reply)
        note(("confer: ", "bold red"), reply["content"])
    elif "estimate" in reply:
        _show_estimate(reply)
    else:
        (body or show_answer)(reply)
    _show_footer(reply)


def show_answer(reply: Reply) -> None:
    """Print each model's answer, the review and the tally, as far as the reply has them."""
    _show_answers(reply.get("answers", []))
    if "judge" in reply:
        say((f"── {reply['judge']}", "bold cyan"), (" · judge", "dim"), "\n")
    show_review(Review.from_json(reply))
    if "judge" in reply:  # otherwise the content is the tally
        _show_tally(reply)


def show_everything(reply: Reply) -> None:
    """Print the answer, and then as JSON every key that is not known here."""
    show_answer(reply)
    shown = (*_ENVELOPE, *_BODY, *_FOR_AGENTS, *(_VERDICT if reply.get("incomplete") else ()))
    if rest := {key: value for key, value in reply.items() if key not in shown}:
        print(plain(json.dumps(rest, indent=2, ensure_ascii=False, default=str)))


def _show_salvage(reply: Reply) -> None:
    """Print what a call had made of its answers before it was cancelled."""
    if reply.get("findings"):
        show_review(replace(Review.from_json(reply), summary=""))
    if reply.get("tally"):
        _show_tally(reply)
    if "patch" in reply and (command := save_patch(reply["patch"], load_settings().folders.cache)):
        note(f"The best patch so far ({reply['verdict']}) is kept. In the repository's top folder: {command}")


def _show_tally(reply: Reply) -> None:
    say("\n", ("Positions: ", "bold"), ", ".join(f"{name} {count}" for name, count in reply["tally"].items()))


def _show_answers(answers: list[Reply], remark: str = "") -> None:
    for answer in answers:
        remarks = []
        if letter := answer.get("letter"):
            remarks.append(f"answer {letter}")
        if answer.get("stance") in ("for", "against"):
            remarks.append(f"told to argue {answer['stance']}")
        if position := answer.get("position"):
            remarks.append(f"position: {position}")
        if remark:
            remarks.append(remark)
        say((f"── {answer['model']}", "bold cyan"), ("".join(f" · {each}" for each in remarks), "dim"), "\n")
        show_markdown(answer.get("content") or "No answer.")  # the reason is among the warnings
        say()


def _show_estimate(reply: Reply) -> None:
    members = reply["estimate"]["models"]
    rows = [*members, reply["estimate"] | {"model": "Total"}] if len(members) > 1 else members
    show_table(
        ("Model", "Tokens in", "Tokens out", "Cost"),
        [(r["model"], f"{r['input_tokens']:,}", f"{r['output_tokens']:,}", dollars(r.get("cost_usd"))) for r in rows],
        right=("Tokens in", "Tokens out", "Cost"),
    )
    if reply.get("would_send"):
        say("\n", ("Would send", "bold"), *(f"\n  {short_path(label)}" for label in reply["would_send"]))
    say("\n", reply["content"])


def _show_footer(reply: Reply) -> None:
    """Print the warnings, and a line with the model, files, tokens and cost."""
    files = reply.get("files", {})
    usage = reply.get("usage", {})
    facts = [reply.get("metadata", {}).get("model_used")]
    if files.get("sent"):
        facts.append(counted(files["sent"], "file"))
    facts += [counted(len(files[key]), noun) for key, noun in _ADDITIONS.items() if files.get(key)]
    if "parts" in reply:
        facts.append(counted(reply["parts"], "part"))
    if calls := reply.get("metadata", {}).get("model_calls"):
        facts.append(counted(calls, "request"))
    if usage:
        about = "about " if usage.get("estimated") else ""
        facts.append(f"{about}{usage['input_tokens']:,} tokens in, {usage['output_tokens']:,} out")
        facts.append(dollars(usage["cost_usd"]) if "cost_usd" in usage else "price unknown")
    if reply.get("continuation_id"):
        facts.append(f"thread {short_id(reply['continuation_id'])}")
    for warning in reply.get("warnings", []):
        warn(warning)
    for omission in files.get("omitted", []):
        warn(f"Not sent: {short_path(omission['path'])} ({omission['reason']}).")
    if reply.get("status") == "needs_files":
        needed = ", ".join(reply.get("files_needed", []))
        note(("confer: ", "bold red"), f"The model could not answer without {needed}. Name that, with --continue.")
    if usage or reply.get("continuation_id"):
        note(("\n" + " · ".join(filter(None, facts)), "dim"))


def short_id(thread_id: str) -> str:
    """The first group of a UUID, which every command accepts in place of the whole."""
    return thread_id[:8] if thread_id[8:9] == "-" else thread_id
