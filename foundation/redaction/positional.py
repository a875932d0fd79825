"""Secrets that have no name, and are known by their position in a URL, a command, a statement or a call."""

import re
from collections.abc import Iterator

from foundation.redaction import literals
from foundation.redaction.names import PASSWORD, Proof, secret_name
from foundation.redaction.source import Source, Span

_ARGUMENTS = r"(?: +[^\s|;&]{1,100}+| \\\r?\n){0,20}? +"
_ARGUMENT = r"(?:\"[^\"\n]{0,200}\"|'[^'\n]{0,200}'|[\w.$]{1,60}),\s{0,40}"

# The patterns are matched against the text in lower case. Each begins with a literal, which is quick to find.
_URLS = (
    re.compile(r"://[^/:\s\"']{0,100}:(?![\[\]]|\d{1,5},)([^/\s\"']{1,200})@"),
    re.compile(r"://[\w.-]{0,100}:(?!\d{1,5}/)([\w+=-]{0,100}/[\w+=/-]{1,100})@\w"),  # a slash that was not escaped
    re.compile(r"jdbc:oracle:\w{1,8}:\w{1,60}/([^\s@]{1,200})@"),
    re.compile(r"&(?:amp;)?(?:sig|x-amz-signature)=([\w%+/=]{30,200})"),  # a signed address
)
_TOKEN_AS_USER = re.compile(r"https?://([\w-]{20,200})(?::(?:x-oauth-basic)?)?@")
_GO_ADDRESS = re.compile(r"@(?:tcp|unix)\(")
_GO_PASSWORD = re.compile(r"\w:([^\s:\"'`]+)$")
# A comparison that has its literal first. These are matched against the text as written.
_COMPARISONS = (
    re.compile(r"\"\.(?:equals|Equals|contentEquals|equalsIgnoreCase)\(([\w.]{1,80})"),
    re.compile(r"\" ?[!=]==? ?\$?([\w.]{1,80})"),
    re.compile(r"' ?[!=]==? ?\$?([\w.]{1,80})"),
)

# Each of these ends where the secret starts.
_LEADS = tuple(
    (re.compile(pattern), proof)
    for pattern, proof in (
        (r"identified (?:with \S{1,40} )?by (?:password )?(?=[\"'])", Proof.ANY),
        (r"identified by (?=[^\s;]{1,60};)", Proof.MIXED),
        (r"password for \S{1,100} = (?:password\()?", Proof.ANY),
        (r"bearer +", Proof.RANDOM),
        (rf"curl{_ARGUMENTS}(?:-u ?|--(?:proxy-)?user[ =])[\"']?[^\s:]{{1,100}}:", Proof.ANY),
        (rf"redis-cli{_ARGUMENTS}-a +", Proof.ANY),
        (r"htpasswd -\w{0,5}b\w{0,5} \S{1,100} \S{1,100} ", Proof.MIXED),
        (r"echo [\"']?(?:\w{1,40}:)?(?=\S{1,100} ?\| ?(?:sudo )?(?:chpasswd|docker login))", Proof.ANY),
        (r"--from-literal[= ][\w.-]{1,80}=", Proof.RANDOM),
        (r"cookie: \w{0,30}(?:session|sid)\w{0,30}=", Proof.LONG_RANDOM),
        (rf"jwt\.(?:sign|verify|encode|decode)\({_ARGUMENT}(?=[\"'])", Proof.ANY),
        (r"sshpass +-p ?", Proof.ANY),
        (rf"login(?<=[a-z] login){_ARGUMENTS}-p +", Proof.MIXED),
        (rf"mongo(?:sh|dump|restore|import|export)?{_ARGUMENTS}-p +", Proof.MIXED),
        (r"securestring +(?:-string +)?(?=[\"'])", Proof.ANY),
        (rf"auth ?[=:] ?[(\[]{_ARGUMENT}(?=[\"'])", Proof.MIXED),
        (rf"cred(?:ential)?s? ?[=:] ?[(\[]{_ARGUMENT}(?=[\"'])", Proof.MIXED),
        (rf"login ?[=:] ?[(\[]{_ARGUMENT}(?=[\"'])", Proof.MIXED),
        (r"pin(?<![a-z]pin)(?:_?code)?[\"']? ?[=:] ?(?=[\"']?\d{4,8}(?![\w.-]))", Proof.ANY),  # a chip's is shorter
        (rf"auth\({_ARGUMENT}(?=[\"'])", Proof.MIXED),
        (rf"login\({_ARGUMENT}(?=[\"'])", Proof.MIXED),
        (rf"credentials?(?:\.basic)?\({_ARGUMENT}(?=[\"'])", Proof.MIXED),
        (rf"connect(?:ion)?\((?:{_ARGUMENT}){{2}}(?=[\"'])", Proof.MIXED),
        (rf"new (?:pdo|mysqli)\((?:{_ARGUMENT}){{2}}(?=[\"'])", Proof.MIXED),
    )
)
# These are matched against the text as written, since -p and -P are different flags.
_CASED_LEADS = (
    re.compile(rf"mysql(?:dump|admin|import)?{_ARGUMENTS}-p(?=\S)"),
    re.compile(rf"mariadb(?:-dump|-admin)?{_ARGUMENTS}-p(?=\S)"),
    re.compile(rf"sqlcmd{_ARGUMENTS}-P +"),
)


def find(source: Source) -> Iterator[Span]:
    """The secrets that their position gives away."""
    yield from _in_addresses(source)
    yield from _compared_to_a_name(source)
    for pattern, proof in _LEADS:
        yield from _after(source, pattern, source.lower, proof)
    for pattern in _CASED_LEADS:
        yield from _after(source, pattern, source.text, Proof.ANY)


def _in_addresses(source: Source) -> Iterator[Span]:
    for pattern in _URLS:
        for url in pattern.finditer(source.lower):
            yield from literals.judged(source, Span(*url.span(1)), PASSWORD)
    for url in _TOKEN_AS_USER.finditer(source.lower):
        yield from literals.judged(source, Span(*url.span(1)), PASSWORD.needing(Proof.LONG_RANDOM))
    for address in _GO_ADDRESS.finditer(source.lower):
        password = _GO_PASSWORD.search(source.before(address.start()))
        if password:
            yield from literals.judged(source, Span(address.start() - len(password[1]), address.start()), PASSWORD)


def _compared_to_a_name(source: Source) -> Iterator[Span]:
    """`"x".equals(password)` and `"x" == password`."""
    for comparison in (found for pattern in _COMPARISONS for found in pattern.finditer(source.text)):
        name = secret_name(comparison[1])
        if name:
            end = comparison.start()
            _, quote, value = source.before(end).rpartition(source.text[end])
            if quote:
                yield from literals.judged(source, Span(end - len(value), end), name.needing(Proof.MIXED))


def _after(source: Source, lead: re.Pattern[str], text: str, proof: Proof) -> Iterator[Span]:
    position = 0
    while found := lead.search(text, position):
        spans = literals.literal(source, found.end(), PASSWORD.needing(proof), literals.WORD)
        position = spans[-1].end if spans else found.end()
        yield from spans
