"""Reading the value that starts at a position: in quotes, without them, or as a YAML block."""

import re
from collections.abc import Iterator

from foundation.redaction.names import Proof, SecretName
from foundation.redaction.source import Source, Span, Syntax
from foundation.redaction.values import JUDGED_CHARS, is_mixed, is_reference, is_secret, looks_random

# Calls that only convert their argument, and those that read a variable and have a default.
_WRAPPER = (
    r"(?:(?:new )?(?:[\w.]{0,30}(?:Secret(?:Str|Bytes|String)?|String|[Bb]ytes|b64decode|Some|sensitive|Buffer\.from"
    r"|\.of|\.Ptr)|(?:Secret)?String::(?:from|new)|Secret::new|\[\]byte|str|Field)?\(\s{0,40}(?:default ?= ?)?"
    r"|\{(?=\"[^\"\n]{1,200}\"\})"
    r"|[\w.:]{0,30}(?i:env\w{0,20}|\.get|\.fetch|config)\([\"'][\w.:-]{1,80}[\"'],\s{0,40}(?:default ?= ?)?"
    r"|[\w.$]{1,60}(?:[(\[][\"'][\w.:-]{1,80}[\"'][)\]])? (?:\|\||\?\?|\?:|or) )"
)
_OPENING = re.compile(rf"{_WRAPPER}{{0,2}}(?:[bBrRuUfFLNE@$]{{1,2}}#?)?(?P<quote>\"\"\"|'''|\\?[\"']|`|&quot;)")
_BODIES = {
    '"': re.compile(r'(?:[^"\\\n]|\\.)*+(?=")'),
    "'": re.compile(r"(?:[^'\\\n]|\\.|'')*+(?=')"),
    "`": re.compile(r"[^`\n]*+(?=`)"),
    '\\"': re.compile(r'(?:[^"\\\n]|\\[^"])*+(?=\\")'),
    "\\'": re.compile(r"(?:[^'\\\n]|\\[^'])*+(?=\\')"),
    '"""': re.compile(r'[^"]*+(?=""")'),
    "'''": re.compile(r"[^']*+(?=''')"),
    "&quot;": re.compile(r"[^&\n]*+(?=&quot;)"),
}
_UNCLOSED = re.compile(r"[^\s\"'`]*+")
# The quote that seemed to open a value closed a string, as in "password=" + password + "&".
_BETWEEN_STRINGS = re.compile(r"\s*(?:[,;)\]}]|[+.%&] |<<|\|\||[+.][\w$.()\[\]]+[+.]$)|\s")
_JOINED = re.compile(r"[ \t]{0,4}[+.\\]?\s{1,80}(?:\+ )?(?=[\"'])")
_NEXT_ITEM = re.compile(r",\s{0,80}")
_DEFAULT = re.compile(r"\$\{[\w.]{1,80}:(?![?+])[-=]?([^{}\n]{1,200})\}")
_STRING_OR_QUOTE = re.compile(r"\"(?:[^\"\\]|\\.)*+\"|(?<!\w\w)'(?:[^'\\]|\\.)*+'|`[^`]*+`|([\"`]|(?<!\w\w)')")
_YAML_PROPERTIES = re.compile(r"(?:(?:&[\w-]{1,60}|!!\w{1,10}|!unsafe) {1,4}){0,2}")
_YAML_BLOCK = re.compile(r"[|>][-+\d]{0,2}[ \t]{0,80}(?:#.{0,200})?\r?$", re.MULTILINE)
_YAML_TAG = re.compile(r"![A-Za-z_]+(?: |$)")
_LINE = re.compile(r"\n([+-]?[ \t]*+)(.*)")
_INDENT = re.compile(r"[-+# \t]*")
_EXPRESSION = re.compile(r"[&*!@:-]{0,2}[A-Za-z_$][\w$]*(?:(?:\??\.|::|->)[\w$]+)*(?:[(\[<].*|!\(.*|[!?]?[)\]}]*:?)")
_CALL = re.compile(r"[A-Za-z_][\w.:]*[(\[].*[)\],(\[]|[\[{(].*[\]}),]|[\[{(]|[\w.]+ (?:if|or|and|\?|\+|\|\||&&) .*")


class Extent:
    """How far a value without quotes runs."""

    def __init__(self, character: str) -> None:
        self._start = re.compile(rf"(?:{character}){{1,{JUDGED_CHARS}}}+")
        self._whole = re.compile(rf"(?:{character})++")

    def start_of(self, text: str, position: int) -> str:
        """Enough of the value to judge it by."""
        found = self._start.match(text, position)
        return found[0].rstrip() if found else ""

    def span(self, text: str, position: int) -> Span:
        """The whole value."""
        found = self._whole.match(text, position)
        return Span(position, position + len(found[0].rstrip() if found else ""))


LINE = Extent(r"[^\s]|[ \t](?![ \t]{0,80}(?:#|; |\\\r?\n))")
PROPERTY = Extent(r"[^\r\n]")  # a properties file has no comments after a value
WORD = Extent(r"[^\s\"'`\\;,&)}<]|[;,&)}<](?![\s\"'`;,)}/]|$|[\w -]{1,30}=)|\\[^nrt\"'\s]")
CONNECTION_FIELD = Extent(r"(?<==)\{[^}\n]{1,100}\}|[^\s;\"'\\<]|<(?!/)| (?=[^;=\"'\n]{1,40};)")
QUERY_FIELD = Extent(r"[^\s&\"'`\\<>)\]]")
ELEMENT = Extent(r"[^<\n\]]|\](?!\]>)")


def opens_quote(source: Source, position: int) -> bool:
    """Whether a string literal starts here, perhaps inside a call that only converts it."""
    return bool(_OPENING.match(source.text, position))


def open_quote(before: str) -> str:
    """The quote of the string that is still open at the end of a line's start, or nothing."""
    return next((found[1] for found in _STRING_OR_QUOTE.finditer(before) if found[1]), "")


def quoted(source: Source, position: int, name: SecretName) -> list[Span]:
    """The secret in the string literal that starts here, with the literals that continue it."""
    body, end = _string_at(source, position)
    spans = judged(source, body, name) if body else []
    while spans:
        joined = _JOINED.match(source.text, end)
        if not joined:
            break
        body, end = _string_at(source, joined.end())
        if not body or source.text.startswith(":", end) or not looks_random(source.text[slice(*body)][:JUDGED_CHARS]):
            break
        spans.append(body)
    return spans


def quoted_list(source: Source, position: int, name: SecretName) -> list[Span]:
    """The secrets among string literals that are separated by commas."""
    spans = []
    while True:
        body, end = _string_at(source, position)
        spans += judged(source, body, name) if body else []
        comma = body and _NEXT_ITEM.match(source.text, end)
        if not comma:
            return spans
        position = comma.end()


def _string_at(source: Source, position: int) -> tuple[Span | None, int]:
    """The text between the quotes of a literal, and where the literal ends."""
    opening = _OPENING.match(source.text, position)
    if not opening:
        return None, position
    quote = opening["quote"]
    body = _BODIES[quote].match(source.text, opening.end()) or _UNCLOSED.match(source.text, opening.end())
    if not body or (len(quote) < 3 and _is_between_strings(body[0][:JUDGED_CHARS])):
        return None, position
    return Span(*body.span()), body.end() + len(quote)


def _is_between_strings(body: str) -> bool:
    return bool(_BETWEEN_STRINGS.match(body)) and not (looks_random(body) and not body.endswith(("+", ".", "=")))


def judged(source: Source, span: Span, name: SecretName) -> list[Span]:
    """The span if it holds a secret. Of `${VARIABLE:-default}`, only the default can be one."""
    default = _DEFAULT.match(source.text, span.start, span.end)
    if default:
        span = Span(*default.span(1))
    value = source.text[span.start : min(span.end, span.start + JUDGED_CHARS)]
    return [span] if is_secret(value, name, source) else []


def bare(source: Source, position: int, name: SecretName, extent: Extent) -> list[Span]:
    """The secret that starts here, in a place where a value without quotes is a literal."""
    if _DEFAULT.match(source.text, position):
        return judged(source, Span(position, len(source.text)), name)
    value = extent.start_of(source.text, position)
    is_call = extent is not CONNECTION_FIELD and _CALL.fullmatch(value) and not looks_random(value)
    if is_call or _YAML_TAG.match(value):
        return []
    return [extent.span(source.text, position)] if is_secret(value, name, source) else []


def bare_or_variable(source: Source, position: int, name: SecretName, extent: Extent) -> list[Span]:
    """The secret that starts here, in a place where a value without quotes may be an expression."""
    value = extent.start_of(source.text, position)
    if _EXPRESSION.fullmatch(value):
        if is_reference(value.rstrip(")]}:")):
            return []
        is_call_or_attribute = re.match(r"[\w$]+(?:[(\[<.]|::|->|\?\.)", value.lstrip("&*!@:-"))
        is_variable = source.syntax is Syntax.CODE or not is_mixed(value) or re.fullmatch(r"\w*_\w*?\D\d?\W*", value)
        if is_call_or_attribute and not (looks_random(value) and looks_random(is_call_or_attribute[0])):
            return []
        is_generated = looks_random(value) and (is_mixed(value) or source.syntax is not Syntax.CODE)
        if is_variable and not is_generated:
            return []
    return bare(source, position, name.needing(Proof.MIXED), extent)


def literal(source: Source, position: int, name: SecretName, extent: Extent) -> list[Span]:
    """The secret that starts here, with or without quotes."""
    if opens_quote(source, position):
        return quoted(source, position, name)
    return bare(source, position, name, extent)


def after_yaml_properties(source: Source, position: int) -> int:
    """Where a value starts after its anchor or type, as in `&shared !!str value`."""
    properties = _YAML_PROPERTIES.match(source.text, position)
    return properties.end() if properties else position


def opens_block(source: Source, position: int) -> bool:
    """Whether a YAML block scalar starts here."""
    return bool(_YAML_BLOCK.match(source.text, position))


def indented_lines(source: Source, position: int) -> Iterator[Span]:
    """The lines that lie deeper than the one that holds a position, without their indentation."""
    own = _INDENT.match(source.before(position))
    depth = own.end() if own else 0
    position = source.line_end(position)
    while line := _LINE.match(source.text, position):
        content = line[2].rstrip()
        if content and len(line[1]) <= depth:
            return
        if content:
            yield Span(line.start(2), line.start(2) + len(content))
        position = line.end()
