"""Literals that are given to a secret's name, in the forms of configuration files, source code and command lines."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

from foundation.redaction import literals
from foundation.redaction.literals import CONNECTION_FIELD, ELEMENT, LINE, PROPERTY, QUERY_FIELD, WORD
from foundation.redaction.names import PASSWORD, STEMS, Proof, SecretName, secret_name
from foundation.redaction.source import MASK, Source, Span, Syntax
from foundation.redaction.values import JUDGED_CHARS

# One pattern for each stem: the regex engine skips quickly to a literal, and slowly to one of several.
_MENTIONS = tuple(re.compile(rf"{stem}(?:[.-]?\w){{0,60}}+") for stem in STEMS)
_NAME_BACKWARDS = re.compile(r"(?:\w[.-]?)*", re.ASCII)
_NAME_CHARS = 80
_LONG_RUN = re.compile(r"[^A-Za-z\d][A-Za-z\d]{16}")
_CLOSE = r"(?:\\?[\"']|&quot;)?"
_GAP = r"[ \t]{0,80}+"
_BREAK = r"(?:\r?\n[+-]?[ \t]{0,80}+)"
_STARTS_LINE = re.compile(
    r"[-+#;/>* \t]*(?:\d+[|:][ \t]*)?(?:(?:export|set|ENV|ARG|override) +)?[\"']?(?:[\w.-]*[:/])*"
)
_IN_COMMENT = re.compile(r"(?:^|\s)(?:#|//|/?\*|--\s)")
_IN_CONNECTION_STRING = re.compile(r"=[^;]*; ?[\w ]*$")
_BEFORE_FIELD = re.compile(r"[^\s;]{1,200};[\w ]{1,30}=")
_SCHEME = re.compile(r"(?:[f$]?[\"'`])?(?:Bearer|Basic|Token|Bot|Api-?Key|SSWS|Splunk) +", re.IGNORECASE)
_LOOKUP = re.compile(
    r"(?:env|get|fetch|define|put|set|add|append|header|config|option|argument|string|default|insert|entry|\.of)\w*"
    r"(?:<\w+>)?\( ?(?:&\w+, )?[\"':][-\w:]*$",
    re.IGNORECASE,
)
_SETTER = re.compile(r"\b(?:set|with)\w+$|\.(?:password|api_?key|(?:client_?)?secret)$", re.IGNORECASE)
_COMMAND = re.compile(
    r"(?:\b(?:ENV|define|[Ss]et[Ee]nv|setx|set(?: -\w+)?|SET)|fastcgi_param|proxy_set_header|login \S+) +\$?$"
)
_DIRECTIVES = ("requirepass", "masterauth")
_SQL_ACCOUNT = re.compile(r"(?i:\b(?:create|alter) (?:role|user)\b)|\bWITH ")
_TUPLE = re.compile(r"\s*(?:[\w.]+, )+")
_LIST = re.compile(r"\[\s{0,80}(?=[\"'])")
_END_TAG = re.compile(r"\s{0,80}(?:\]\]>)?</")
_CHILD = re.compile(r"(?:value|default): +|(?:- +)?+(?![^\s:]{0,80}:(?:\s|$))")
_VALUE_FIRST = re.compile(r"(?:- |\{\s*\"|<\w+ )value\"?(?:: |=)(\S+)\s+\"?(?:name|key)\"?(?:: |=)[\"']?\Z")
# The arms of a condition, and the parts of a type's name or of an ARN, look like keys.
_NOT_A_KEY = re.compile(r"(?:(?:\? |case )[\"']?|::|\barn:\S*:)$")
_MOST_CHILDREN = 50


@dataclass(frozen=True)
class Mention:
    """A secret's name in the text."""

    source: Source
    spelled: str
    name: SecretName
    before: str  # what leads up to it on its line

    @property
    def starts_line(self) -> bool:
        return bool(_STARTS_LINE.fullmatch(self.before))

    @property
    def is_flag(self) -> bool:
        return self.before.endswith("-") and self.before.rstrip("-")[-1:] in ("", " ", "\t", '"', "'", "`")


def find(source: Source) -> Iterator[Span]:
    """The secrets that follow a name."""
    starts: dict[int, int] = {}
    for pattern in _MENTIONS:
        starts.update((found.end(), found.start()) for found in pattern.finditer(source.lower))
    masked_to = 0
    for end in sorted(starts):
        if end > masked_to:
            spans = _given_to(source, starts[end], end)
            masked_to = spans[-1].end if spans else masked_to
            yield from spans


def _given_to(source: Source, stem: int, end: int) -> list[Span]:
    head = _NAME_BACKWARDS.match(source.text[max(0, stem - _NAME_CHARS) : stem + 1][::-1])
    start = stem + 1 - (head.end() if head else 1)
    spelled = source.text[start:end].lstrip(".-")
    name = secret_name(spelled)
    if name and source.syntax is not Syntax.CODE:
        name = name.outside_code()
    if not name or (name.proof is Proof.LONG_RANDOM and not _LONG_RUN.search(source.text, end, end + JUDGED_CHARS)):
        return []  # most mentions are of a key, and end here
    for pattern, read in _FORMS:
        link = pattern.match(source.text, end)
        if link:
            spans = read(Mention(source, spelled, name, source.before(end - len(spelled))), link)
            if spans:
                return spans
    return []


def _quoted(mention: Mention, position: int, proof: Proof = Proof.ANY) -> list[Span]:
    """A string literal. Of `Bearer x`, the scheme stays."""
    scheme = _SCHEME.match(mention.source.text, position)
    if scheme:
        return literals.bare(mention.source, scheme.end(), mention.name.needing(Proof.MIXED), WORD)
    return literals.quoted(mention.source, position, mention.name.needing(proof))


def _declared(mention: Mention, link: re.Match[str]) -> list[Span]:
    """`password: str = "x"`."""
    return _quoted(mention, link.end())


def _fallback(mention: Mention, link: re.Match[str]) -> list[Span]:
    """`getenv("PASSWORD") or "x"`."""
    is_variable = mention.spelled.rpartition(".")[2].isupper()
    return _quoted(mention, link.end(), Proof.ANY if is_variable else Proof.MIXED)


def _compared(mention: Mention, link: re.Match[str]) -> list[Span]:
    """`password == "x"`."""
    return _quoted(mention, link.end(), Proof.MIXED)


def _assigned(mention: Mention, link: re.Match[str]) -> list[Span]:
    """`password = x` and `password: x`."""
    source = mention.source
    position = literals.after_yaml_properties(source, link.end())
    is_colon = link["operator"] == ":"
    if link["operator"] in (":", "=>") and _NOT_A_KEY.search(mention.before):
        return []
    if mention.before.endswith("${") and link[0] in (":", ":="):
        return _default_of_variable(mention, link)
    if link[0] == " = " and _TUPLE.fullmatch(mention.before):
        return literals.quoted_list(source, position, mention.name.needing(Proof.MIXED))
    if literals.opens_quote(source, position) or _SCHEME.match(source.text, position):
        closes_string = not link["close"] and literals.open_quote(mention.before) == source.text[position]
        return _quoted(mention, position, Proof.RANDOM if closes_string else Proof.ANY)
    if is_colon and literals.opens_block(source, position):
        return _block(mention, position)
    if source.text[position : position + 1] in ("\r", "\n"):
        return _children(mention, position) if is_colon else []
    items = _LIST.match(source.text, position)
    if items:
        return literals.quoted_list(source, items.end(), mention.name.needing(Proof.RANDOM))
    return _unquoted(mention, link, position)


def _default_of_variable(mention: Mention, link: re.Match[str]) -> list[Span]:
    """`${PASSWORD:-x}`."""
    return literals.judged(
        mention.source, Span(link.start() - len(mention.spelled) - 2, link.end() + 202), mention.name
    )


def _unquoted(mention: Mention, link: re.Match[str], position: int) -> list[Span]:
    """A value without quotes, which the place of its name shows to be a literal or a variable."""
    source = mention.source
    name = mention.name
    is_tight = link[0] == "="
    in_string = bool(literals.open_quote(mention.before)) and not link["close"]
    if link[0] == ":" and not mention.starts_line:
        name = name.needing(Proof.RANDOM)  # as in an image's tag, or user:password@host
    if source.syntax is Syntax.CODE and not in_string and not _IN_COMMENT.search(mention.before):
        is_number = name.proof is Proof.ANY and WORD.start_of(source.text, position).isdigit()
        return literals.bare_or_variable(source, position, name if is_number else name.needing(Proof.RANDOM), WORD)
    if is_tight and mention.before.endswith(("?", "&", "&amp;")):
        is_badge = mention.before.endswith(".svg?")
        return [] if is_badge else literals.bare(source, position, name, QUERY_FIELD)
    if is_tight and (_IN_CONNECTION_STRING.search(mention.before) or _BEFORE_FIELD.match(source.text, position)):
        is_odbc = mention.spelled.lower() == "pwd"
        return literals.bare(source, position, PASSWORD if is_odbc else name, CONNECTION_FIELD)
    if source.syntax is Syntax.CONFIG and mention.starts_line and not in_string:
        is_remark = not is_tight and _IN_COMMENT.search(mention.before) and " " in LINE.start_of(source.text, position)
        extent = PROPERTY if source.path.endswith(".properties") else LINE
        return literals.bare(source, position, name.needing(Proof.MIXED) if is_remark else name, extent)
    if source.syntax is Syntax.UNKNOWN and not in_string and _is_pasted_setting(mention, link, position):
        return literals.bare(source, position, name, LINE)
    if _is_setting(mention, link, position):
        return literals.bare(source, position, name, WORD)
    if source.syntax is Syntax.UNKNOWN and mention.starts_line and not in_string:
        is_one_word = " " not in LINE.start_of(source.text, position)
        is_statement = LINE.start_of(source.text, position).endswith((",", ";"))
        return literals.bare_or_variable(source, position, name, LINE if is_one_word and not is_statement else WORD)
    return literals.bare_or_variable(source, position, name, WORD)


def _is_setting(mention: Mention, link: re.Match[str], position: int) -> bool:
    """Whether even a plain word is a literal here, as it is in a shell's variable, a flag, or a line of YAML."""
    source = mention.source
    if link[0] == "=":
        in_conninfo = re.search(r"\b(?:host|user|dbname)=[^\s,]+ $", mention.before)
        if mention.spelled.isupper() or mention.is_flag or in_conninfo or source.syntax is Syntax.SHELL:
            return True
    if mention.before.endswith(('-H "', "-H '")):
        return True
    if source.syntax is Syntax.SHELL and mention.starts_line:
        return link["operator"] != ":"
    return source.syntax is Syntax.CONFIG and bool(re.search(r"[{,] *$", mention.before))


def _is_pasted_setting(mention: Mention, link: re.Match[str], position: int) -> bool:
    """Whether a line in a prompt or a document is more like configuration than code or prose."""
    is_attribute = mention.spelled.startswith(("self.", "this."))
    is_statement = link["operator"] != ":" and mention.before[-1:].isspace()
    if not mention.starts_line or is_attribute or is_statement:
        return False
    value = LINE.start_of(mention.source.text, position)
    if re.fullmatch(r"[A-Z_]+_[A-Z]+", mention.spelled) and link["operator"] == ":":
        return bool(re.fullmatch(r"[A-Za-z -]+", value))
    return bool(re.fullmatch(r"[A-Za-z][a-z]{5,}|[a-z]+(?:-[a-z]+)+", value)) and not mention.spelled.istitle()


def _block(mention: Mention, position: int) -> list[Span]:
    """The lines of a YAML block scalar, if the first holds a secret."""
    source = mention.source
    first = next(literals.indented_lines(source, position), None)
    if (
        first is None
        or source.text.startswith("-----", first.start)
        or not literals.judged(source, first, mention.name)
    ):
        return []
    return [line for line in literals.indented_lines(source, position) if MASK not in source.text[slice(*line)]]


def _children(mention: Mention, position: int) -> list[Span]:
    """What YAML nests under a name: a list, a `value`, or the scalar itself."""
    source = mention.source
    spans = []
    for line in islice(literals.indented_lines(source, position), _MOST_CHILDREN):
        child = _CHILD.match(source.text, line.start, line.end)
        if not child:
            break
        if literals.opens_quote(source, child.end()):
            spans += _quoted(mention, child.end(), Proof.MIXED)
        elif source.syntax is not Syntax.CODE:
            spans += literals.bare_or_variable(source, child.end(), mention.name, LINE)
        if not child[0].startswith("-"):
            break
    return spans


def _paired(mention: Mention, link: re.Match[str]) -> list[Span]:
    """`name: PASSWORD` beside `value: x`, in YAML, JSON, HCL or XML's attributes."""
    source = mention.source
    if not re.search(r"(?:name|key|variable)[\"']?\s*[:=]?\s*[\"']?[\w:./-]*$", mention.before, re.IGNORECASE):
        return []
    if literals.opens_quote(source, link.end()) or _SCHEME.match(source.text, link.end()):
        return _quoted(mention, link.end())
    if literals.opens_block(source, link.end()):
        return _block(mention, link.end())
    if source.syntax is Syntax.CODE:
        return []
    return literals.bare(source, link.end(), mention.name, LINE if "\n" in link[0] else WORD)


def _paired_backwards(mention: Mention, link: re.Match[str]) -> list[Span]:
    """`value: x` and then `name: PASSWORD`, in one item of a list."""
    if not re.search(r"(?:name|key)\"?(?:: |=)[\"']?$", mention.before):
        return []
    start = link.start() - len(mention.spelled)
    value = _VALUE_FIRST.search(mention.source.text, max(0, start - 300), start)
    return literals.literal(mention.source, value.start(1), mention.name, WORD) if value else []


def _element(mention: Mention, link: re.Match[str]) -> list[Span]:
    """`<password>x</password>`, and `<entry key="password">x</entry>`."""
    source = mention.source
    opens = re.search(
        r"<(?:\w+:)?$|<(?:name|key|[\w-]+-name)>$|<(?!label|a |b)[^<>]*\b(?:name|key)=\"$", mention.before
    )
    content = ELEMENT.start_of(source.text, link.end())
    closed = _END_TAG.match(source.text, link.end() + len(content))
    if not opens or not (closed or len(content) >= JUDGED_CHARS):
        return []
    is_resource = mention.before.endswith('<string name="')  # Android's labels
    return literals.bare(source, link.end(), mention.name.needing(Proof.MIXED if is_resource else Proof.ANY), ELEMENT)


def _argument(mention: Mention, link: re.Match[str]) -> list[Span]:
    """`getenv("PASSWORD", "x")`, and `["--password", "x"]`."""
    if mention.source.text.startswith("-", link.end() + 1):
        return []
    if link[0].rstrip().endswith(("=", ":")) or (mention.is_flag and not _LOOKUP.search(mention.before)):
        return _quoted(mention, link.end())
    if _LOOKUP.search(mention.before):
        return _quoted(mention, link.end(), Proof.ANY if mention.spelled.isupper() else Proof.MIXED)
    return _quoted(mention, link.end(), Proof.RANDOM) if mention.before.endswith(('("', "('")) else []


def _called(mention: Mention, link: re.Match[str]) -> list[Span]:
    """`setPassword("x")`, and a builder's `.password("x")`."""
    is_setter = _SETTER.search(mention.before[-1:] + mention.spelled)
    is_constructor = mention.spelled.lower().endswith(".equals") or mention.before.endswith("string ")
    return _quoted(mention, link.end(), Proof.ANY if is_setter else Proof.MIXED if is_constructor else Proof.RANDOM)


def _spaced(mention: Mention, link: re.Match[str]) -> list[Span]:
    """`--password x`, `requirepass x`, `ENV PASSWORD x` and SQL's `PASSWORD 'x'`."""
    source = mention.source
    position = link.end()
    is_command = mention.is_flag or mention.spelled in _DIRECTIVES or bool(_COMMAND.search(mention.before[-40:]))
    if literals.opens_quote(source, position):
        if source.text[position] == "`" or literals.open_quote(mention.before) == source.text[position]:
            return []
        is_sure = is_command or mention.starts_line or bool(_SQL_ACCOUNT.search(mention.before))
        return _quoted(mention, position, Proof.ANY if is_sure else Proof.MIXED)
    if _SCHEME.match(source.text, position):
        return _quoted(mention, position)
    if source.syntax is Syntax.CODE and not is_command:
        return []
    is_last = WORD.start_of(source.text, position) == LINE.start_of(source.text, position).removesuffix(";")
    if is_command:
        is_config = source.syntax in (Syntax.CONFIG, Syntax.SHELL) and not _IN_COMMENT.search(mention.before)
        is_sure = is_config or (is_last and source.syntax is Syntax.UNKNOWN)
        is_metavariable = re.fullmatch(r"[A-Z_]+", WORD.start_of(source.text, position))
        proof = Proof.ANY if is_sure and not is_metavariable else Proof.MIXED
        return literals.bare(source, position, mention.name.needing(proof), WORD)
    if not (mention.starts_line or mention.name.proof is Proof.ANY):
        return []
    proof = Proof.MIXED if mention.starts_line and is_last else Proof.RANDOM
    return literals.bare_or_variable(source, position, mention.name.needing(proof), WORD)


def _told(mention: Mention, link: re.Match[str]) -> list[Span]:
    """Prose, such as "the password is x", and Markdown's bold labels and tables."""
    name = mention.name.needing(Proof.MIXED)
    if literals.opens_quote(mention.source, link.end()):
        return literals.quoted(mention.source, link.end(), name)
    word = WORD.start_of(mention.source.text, link.end())
    if re.fullmatch(r"[a-z\d]+(?:-[a-z]+)+\W?|base\d\d\W?|\d+\W?", word):  # such as base64-encoded
        return []
    return literals.bare_or_variable(mention.source, link.end(), name, WORD)


_Reader = Callable[[Mention, re.Match[str]], list[Span]]

# What may link a name to its value. The first form that finds a secret wins.
_FORMS: tuple[tuple[re.Pattern[str], _Reader], ...] = tuple(
    (re.compile(pattern), read)
    for pattern, read in (
        (
            r"(?:[?!]?[ \t]{0,4}: ?[&\w][\w.&'<>\[\]|?,; ]{0,50}? |: ?\w{1,10}"
            r"| {1,40}(?:As String|\*?string|text) {1,40}"
            rf"|\[\w{{0,20}}\] ?| \{{ get; (?:\w+; )?\}} | \w{{1,10}}(?:\(\d+\))? :|[ \t]{{0,4}})={_GAP}{_BREAK}?",
            _declared,
        ),
        (
            rf"(?P<close>{_CLOSE})\]?{_GAP}(?P<operator>=>|:=|::=|\?=|\|\|=|\?\?=|<-|=(?![=~])|:(?!:)){_GAP}",
            _assigned,
        ),
        (
            rf"{_CLOSE}[)\]]?\s{{0,40}}(?:\|\||\?\?|\?:|or |\.unwrap_or(?:_else)?\((?:\|_?\| )?|\.orElse\("
            rf"|\| ?default[( ]|(?<=\) )\{{|(?<=\" )(?:to |-> )){_GAP}",
            _fallback,
        ),
        (rf"{_CLOSE}[)\]]?{_GAP}[!=]==?{_GAP}", _compared),
        (
            rf"{_CLOSE},?(?:{_GAP}{_BREAK}?(?:# +)?| \{{(?:[^{{}}]{{0,300}}?\s)?)"
            rf"[\"']?(?:android:)?(?:(?:Parameter)?[Vv]alue|default(?:Value)?)[\"']?{_GAP}[:=]{_GAP}",
            _paired,
        ),
        (
            r"(?:\"?(?: [^<>]{0,200})?>|</[\w-]{1,20}>)\s{0,80}(?:<(?:string|[\w-]{0,10}value)>)?(?:<!\[CDATA\[)?",
            _element,
        ),
        (r"[\"'],\s{0,80}(?:(?:\w{1,20}=[^,()\n]{1,80},\s{0,80}){0,4}(?:default|fallback) ?[=:] ?)?", _argument),
        (r"[\"']?(?:\r?\n| ?/?[>}])", _paired_backwards),
        (r"\(\s{0,40}|(?=\{\")", _called),
        (rf"(?:[ \t]{{1,80}}+|{_BREAK}- +)(?![-=:|<\[(#/])", _spaced),
        (r" (?:is|was|(?:is |was )?set to):? |:\*\* |\*\*: | \| (?=\S{1,80} \|\r?\n)", _told),
    )
)
