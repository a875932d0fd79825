"""The values of a Kubernetes Secret, whatever their keys."""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from foundation.redaction import literals
from foundation.redaction.source import MASK, Source, Span, Syntax
from foundation.redaction.values import JUDGED_CHARS, is_placeholder, is_reference

_KIND = re.compile(r"kind\\?\"?: ?\\?[\"']?Secret\b|kubernetes_secret")
_LINE = re.compile(r"^(?P<indent>[-+ \t]*+)(?:[\"']?(?P<key>[\w./-]++)[\"']?:(?:[ \t]++|(?=\r?$)))?(?P<rest>.*)", re.M)
_BRACED = re.compile(r"\b(?:data|stringData)\"? ?[:=] ?\{(?!\{)([^{}]*+)\}")
_BRACED_VALUE = re.compile(r"[:=] *+(?:\"((?:[^\"\\\n]|\\.)*+)\"|'([^'\n]*+)'|(?<=: )([^\s,\"']++))")
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4})++(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")
_SECTIONS = ("data", "stringData")


@dataclass
class _Mapping:
    """A YAML mapping that may turn out to be a Secret, since `kind` can come after `data`."""

    indent: int
    kind: str = ""
    section: str = ""  # the key whose lines are being read
    values: list[tuple[str, Span]] = field(default_factory=list)  # each with its section


def find(source: Source) -> Iterator[Span]:
    """The values under `data` and `stringData`, in YAML, JSON or HCL."""
    has_secret = bool(_KIND.search(source.text))
    if has_secret:
        yield from (span for span in _braced_values(source) if _is_literal(source, span))
    is_fragment = source.syntax is not Syntax.CODE and "data:" in source.lower and "kind:" not in source.lower
    if has_secret or is_fragment:
        for mapping in _mappings(source):
            yield from (span for section, span in mapping.values if _is_secret(source, mapping.kind, section, span))


def _is_secret(source: Source, kind: str, section: str, span: Span) -> bool:
    if kind:
        return kind == "Secret" and _is_literal(source, span)
    # A hunk may not show the kind. Only a Secret has stringData, or data in base64.
    return _is_literal(source, span) and (section == "stringData" or _is_encoded_text(source.text[slice(*span)]))


def _is_literal(source: Source, span: Span) -> bool:
    value = source.text[span.start : min(span.end, span.start + JUDGED_CHARS)]
    return not (MASK in value or is_placeholder(value) or (is_reference(value) and "://" not in value))


def _is_encoded_text(value: str) -> bool:
    return len(value) >= 8 and bool(_BASE64.fullmatch(value) and re.fullmatch(rb"[ -~\n]+", base64.b64decode(value)))


def _braced_values(source: Source) -> Iterator[Span]:
    for section in _BRACED.finditer(source.text):
        for value in _BRACED_VALUE.finditer(source.text, *section.span(1)):
            yield Span(*value.span(value.lastindex or 0))


def _mappings(source: Source) -> Iterator[_Mapping]:
    """Every mapping, with the values of its data sections. A diff's + or - counts as indentation."""
    stack: list[_Mapping] = []
    block_indent = None  # of the key whose block scalar is being read
    for line in _LINE.finditer(source.text):
        content = line[0][len(line["indent"]) :].rstrip()
        indent = len(line["indent"])
        if line["indent"].strip().endswith("---") and not content:
            yield from stack
            stack = []
        if not content or content.startswith(("#", "{{")):
            continue
        is_item = line["indent"].endswith("- ") and bool(stack) and line["key"] in ("apiVersion", "kind", *_SECTIONS)
        while stack and (stack[-1].indent > indent or (is_item and stack[-1].indent == indent)):
            yield stack.pop()
        if stack and stack[-1].section in _SECTIONS and indent > stack[-1].indent:
            if line["key"] and (block_indent is None or indent <= block_indent):
                block_indent = indent if literals.opens_block(source, line.start("rest")) else None
                span = _scalar(source, line.start("rest"))
            else:
                span = Span(line.end("indent"), line.end("indent") + len(content))
            stack[-1].values.append((stack[-1].section, span))
        elif line["key"]:
            block_indent = None
            if not stack or stack[-1].indent < indent:
                stack.append(_Mapping(indent))
            stack[-1].section = line["key"]
            if line["key"] == "kind":
                stack[-1].kind = source.text[slice(*_scalar(source, line.start("rest")))]
    yield from stack


def _scalar(source: Source, position: int) -> Span:
    """The value that fills the rest of a line, without its quotes or comment. A block's header has none."""
    if literals.opens_block(source, position) or source.text.startswith("#", position):
        return Span(position, position)
    start, end = literals.LINE.span(source.text, position)
    is_quoted = end - start >= 2 and source.text[start] in "\"'" and source.text[end - 1] == source.text[start]
    return Span(start + 1, end - 1) if is_quoted else Span(start, end)
