"""The JSON schemas that reviewers and cross-checkers answer in. They keep to what every vendor's strict mode takes."""

from typing import Any, Final, get_args

from review.finding import SEVERITIES, Verdict
from review.kinds import KINDS

_TEXT: Final = {"type": "string"}


def _strict(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


_FINDING: Final = _strict(
    file=_TEXT,
    line={"type": "integer"},
    quote=_TEXT,
    kind={"type": "string", "enum": list(KINDS)},
    severity={"type": "string", "enum": list(SEVERITIES)},
    title=_TEXT,
    detail=_TEXT,
    fix=_TEXT,
    suggestion=_TEXT,
)
_VERDICT: Final = _strict(
    id={"type": "integer"},
    reason=_TEXT,
    verdict={"type": "string", "enum": list(get_args(Verdict))},
    file=_TEXT,
    line={"type": "integer"},
    quote=_TEXT,
)

REVIEW_SCHEMA: Final = _strict(
    summary=_TEXT,
    findings={"type": "array", "items": _FINDING},
    need={"type": "array", "items": _TEXT},
    could_not_judge={"type": "boolean"},
)
VERDICT_SCHEMA: Final = _strict(verdicts={"type": "array", "items": _VERDICT}, need={"type": "array", "items": _TEXT})
