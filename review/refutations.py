"""Reading a checker's verdicts. A refutation counts only if the code that it quotes is really there."""

from typing import Any, get_args

from consultation.code_requests import as_requests
from consultation.embedded_json import find_json
from review.citations import CitationChecker
from review.finding import CrossCheck, Finding, Verdict
from review.prose import comments_in, is_document
from review.quotes import DISTINCTIVE_CHARS, SearchableCode, longest_piece, plain_forms, readings, squeezed


def read_verdicts(answer: str, model: str) -> dict[str, CrossCheck]:
    """The verdicts in a checker's answer, as it stated them, by the claim's number as text."""
    found = find_json(answer, lambda value: bool(_verdict_items(value)))
    verdicts = {}
    for position, item in enumerate(_verdict_items(found.value) if found else [], 1):
        verdicts[str(item.get("id", position))] = _verdict(item, model)
    return verdicts


def requested_code(answer: str) -> list[str]:
    """What a checker asks to see, with or without verdicts so far."""
    found = find_json(answer, lambda value: isinstance(value, dict) and "need" in value)
    return as_requests(found.value["need"]) if found else []


def verify_refutation(check: CrossCheck, claim: Finding, shown: CitationChecker) -> CrossCheck:
    """The verdict with the true place of its quote; or `unsure`, saying why, if it refutes without proof."""
    if check.verdict != "refuted":
        return CrossCheck(check.model, check.verdict, check.reason)
    guard = shown.check(Finding("", file=check.file or claim.file, line=check.line, quote=check.quote))
    flaw = _flaw(guard, claim, shown)
    if flaw:
        return CrossCheck(check.model, "unsure", f"It was called refuted, but {flaw}. The checker said: {check.reason}")
    return check._replace(file=guard.file, line=guard.line)


def _flaw(guard: Finding, claim: Finding, shown: CitationChecker) -> str | None:
    """Why a quote does not show what prevents a fault, if it does not."""
    if not guard.quote:
        return "no line that prevents the fault was quoted"
    if guard.citation == "missing":
        return "the quoted line is not in the code that the checker was shown"
    lines = shown.present_lines(guard)
    if not lines:
        return "the quoted line is one that the change removes"
    if _is_own_quote(guard, claim, shown):
        return "the quote is only the finding's own line"
    if is_document(guard.file) and not is_document(claim.file):
        return "the quote is from a document, which prevents nothing"
    if _is_comment(guard, shown):
        return "the quote is a comment, which prevents nothing"
    if not _is_substantial(guard, shown):
        return "the quote is too short to show anything"
    return None


def _is_own_quote(guard: Finding, claim: Finding, shown: CitationChecker) -> bool:
    """Whether a quote adds nothing to the finding's. A guard may still stand elsewhere on the finding's line."""
    quoted = [squeezed(form) for form in plain_forms(guard.quote)]
    own = [squeezed(form) for form in plain_forms(claim.quote)]
    if any(all(piece in text for piece in reading.pieces) for reading in readings(guard.quote) for text in own):
        return True
    same_lines = guard.file == claim.file and shown.present_lines(guard).keys() <= shown.present_lines(claim).keys()
    return same_lines and any(text in wider for text in own for wider in quoted)


def _is_comment(guard: Finding, shown: CitationChecker) -> bool:
    """Whether all of a quote lies in comments or docstrings, which may share their line with code."""
    comments = comments_in(guard.file, shown.lines_of(guard.file))
    cited = SearchableCode([(number, comments.get(number, "")) for number in shown.present_lines(guard)])
    return any(map(cited.find, readings(guard.quote)))


def _is_substantial(guard: Finding, shown: CitationChecker) -> bool:
    """Whether a quote says something: `if not n:` does, while `else:` or `if` could be anywhere."""
    piece = longest_piece(guard.quote)
    if len(squeezed(piece)) >= DISTINCTIVE_CHARS:
        return True
    return len(piece.split()) > (1 if shown.whole_lines(guard) else 2)


def _verdict(item: dict[str, Any], model: str) -> CrossCheck:
    word = str(item["verdict"]).strip().lower()
    reason = str(item.get("reason", ""))
    verdict = next((known for known in get_args(Verdict) if known == word), None)
    if verdict is None:
        return CrossCheck(model, "unsure", f"{word}: {reason}")
    line = item.get("line")
    return CrossCheck(
        model,
        verdict,
        reason,
        file=str(item.get("file") or ""),
        line=line if isinstance(line, int) else None,
        quote=str(item.get("quote") or "").strip(),
    )


def _verdict_items(value: Any) -> list[dict[str, Any]]:
    listed = value.get("verdicts", [value]) if isinstance(value, dict) else value
    if not isinstance(listed, list):
        return []
    return [item for item in listed if isinstance(item, dict) and "verdict" in item]
