"""The common kinds of fault, and the many ways in which reviewers name each."""

import re
from functools import cache
from typing import Final

_WORDING = {
    "injection": (
        r"(?<!dependency )inject|sqli\b|unsanit|crlf|unescaped|parameteri[sz]|prepared statement|bound param|shell=true"
        r"|metachar|(?:concatenat|interpolat|format|f-string|splic).{0,50}\b(?:sql|query|command|shell)"
        r"|(?:sql|query|command).{0,50}(?:concatenat|interpolat|f-string|string format|user input|untrusted|raw input)"
        r"|arbitrary (?:code|sql|command)|(?:code|command) execution|rce\b|deseriali[sz]"
    ),
    "xss": r"xss\b|cross-site script|innerhtml|(?:html|script) inject|(?:untrusted|unescaped|raw) (?:html|markup)",
    "path_traversal": (
        r"traversal|\.\./|escapes? (?:the|its) \w* ?(?:dir|folder|root)|arbitrary files?"
        r"|outside (?:the|its) \w* ?(?:dir|folder|root)"
    ),
    "access_control": (
        r"authori[sz](?!ation header)|authenticat|permission|access control|idor\b|ownership|privilege"
        r"|any(?:one| user) can"
    ),
    "exposed_secret": (
        r"hard-?coded (?:\w+ )?(?:secret|password|key|credential|token)|plain-?text|clear-?text|sensitive"
        r"|(?:secret|password|key|credential|token)s?\b.{0,30}(?:logg?|expos|leak|commit|in source|hard-?coded)"
    ),
    "weak_crypto": (
        r"md5|sha-?1\b|weak (?:\w+ )?(?:hash|cipher|random)|unsalted|salt\b|bcrypt|argon|predictable|cryptograph"
    ),
    "timing_attack": r"timing (?:attack|side|leak)|constant[- ]time|compare_digest",
    "null_value": (
        r"none\b|null|nil\b|undefined|nonetype|npe\b|keyerror|attributeerror|missing key|no (?:row|match|result)"
        r"|not found"
    ),
    "empty_or_zero": (
        r"zero ?division|divi\w+ by (?:zero|0)|zero (?:divisor|denominator)|(?:divisor|denominator).{0,20}zero"
        r"|empty (?:list|input|array|sequence|collection|slice)|is empty"
    ),
    "off_by_one": (
        r"off[- ]by[- ]one|out[- ]of[- ](?:bounds|range)|index ?error|fence ?post|boundary"
        r"|one (?:too|past|extra|short|more)|past the (?:end|last)|beyond the (?:end|last)"
        r"|(?:skips?|omits?|miss(?:es)?|drops?|excludes?) the (?:first|last|final)"
        r"|(?:first|last|final) \w+ (?:is )?(?:skipped|omitted|missed|dropped|never)|overrun"
    ),
    "buffer_overflow": r"(?:buffer|heap|stack) (?:buffer )?over(?:flow|run)|fixed-size|unbounded (?:copy|write)",
    "integer_overflow": r"(?:integer|int|arithmetic|signed) (?:over|under)flow|wraps? ?around|max_value|int_max",
    "wrong_operator": (
        r"wrong (?:operator|sign|comparison|operand)|subtract|inverted|reversed|negated|flipped|swapped|backwards"
        r"|minus\b|opposite"
    ),
    "race": (
        r"race\b|racy|thread[- ]?safe|toctou|check-then|atomic|concurren|unsynchroni|lost update"
        r"|without (?:a|the) lock|simultaneous"
    ),
    "deadlock": r"deadlock|lock order",
    "resource_leak": (
        r"(?:resource|handle|descriptor|connection|socket|file|cursor|memory)s? (?:\w+ )?leak"
        r"|leak(?:s|ed)? (?:\w+ ){0,2}(?:handle|descriptor|connection|socket|cursor|memory)"
        r"|(?:never|not|n't) (?:\w+ )?(?:closed|released|freed)|unclosed|left open|stays open|context manager"
    ),
    "swallowed_error": (
        r"swallow|bare except|(?:broad|blanket|catch-all) (?:except|catch)|silen\w+ (?:ignor|discard|fail|drop)"
        r"|(?:error|exception|failure)s? (?:\w+ ){0,2}(?:ignored|hidden|discarded|suppressed|masked)"
        r"|(?:hides|masks|ignores|suppresses) (?:\w+ ){0,2}(?:error|exception|failure)"
    ),
    "shared_state": (
        r"mutable default|default (?:argument|list|dict|value).{0,40}(?:shared|persist|reused|accumulat)"
        r"|(?:between|across) (?:calls|invocations|instances)"
    ),
    "mutated_while_iterating": (
        r"(?:modif|mutat|remov|delet|chang)\w* (?:\w+ ){0,3}(?:while|during) (?:\w+ ){0,2}iterat"
    ),
    "unbounded_growth": (
        r"memory leak|grows? (?:without|unbounded|indefinite|forever)|unbounded (?:growth|cache|memory)|evict"
        r"|(?:fills?|exhausts?|uses? up) .{0,30}memory"
    ),
    "stale_data": r"stale|invalidat|out-?dated",
    "repeated_effect": r"idempoten|duplicat|twice|double[- ](?:charg|count|submi)",
    "request_forgery": r"[cxs]srf\b|request forgery",
    "endless_loop": (
        r"infinite|(?:never|not) (?:terminat|end\b|exit)|never (?:return|finish)|non-?terminat|forever|endless"
        r"|base case|recursionerror|stack overflow"
    ),
    "no_timeout": r"time-?out|hangs? |indefinite",
    "blocking_call": r"block\w* (?:the )?(?:event )?loop|blocking (?:call|i/o|io)|stalls? (?:the )?(?:event )?loop",
    "missing_await": r"(?:not|never|missing|un|without) ?await|coroutine|promise",
    "performance": (
        r"quadratic"
        r"|o\(n|n\+1|inefficien|slow|performance|per (?:row|item|iteration)|full (?:table )?scan|select \*"
    ),
    "precision": r"float(?!ing promise)|rounding|precision|truncat|(?:integer|floor) division|decimal",
    "encoding": r"encoding|unicode|surrogate|code (?:point|unit)|utf-?8|charset",
    "time_zone": r"time ?zone|naive date|utc\b|dst\b",
    "dead_code": r"unused|dead code|unreachable|never (?:used|read|called)",
    "style": r"naming|misleading name|docstring|type (?:hint|annotation)|magic number|typo\b|readab",
}
FORGOTTEN_EDIT: Final = "forgotten_edit"  # on a line that a change did not touch, and had to
# A reviewer picks one of these for each finding. The last few have no telltale wording.
KINDS: Final = (
    *_WORDING,
    "unhandled_error",
    "unvalidated_input",
    "partial_write",
    "wrong_unit",
    "wrong_logic",
    FORGOTTEN_EDIT,
    "duplication",
    "missing_test",
    "missing_docs",
    "other",
)
VAGUE_KINDS: Final = ("", "wrong_logic", FORGOTTEN_EDIT, "other")  # which say nothing of what goes wrong


@cache
def _patterns() -> dict[str, re.Pattern[str]]:
    return {kind: re.compile(rf"\b(?:{wording})") for kind, wording in _WORDING.items()}


def kinds_of(text: str) -> frozenset[str]:
    text = text.lower()
    return frozenset(kind for kind, pattern in _patterns().items() if pattern.search(text))
