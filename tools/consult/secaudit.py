"""secaudit: what an attacker could do."""

from collections.abc import Mapping
from typing import Annotated, Literal

from tools.arguments import Mark
from tools.review_requests import ReviewRequest
from tools.reviewing import ReviewTool
from tools.steps import when_certain

AuditFocus = Literal["owasp", "compliance", "infrastructure", "dependencies", "comprehensive"]


class SecAuditRequest(ReviewRequest):
    """What to audit for, and against what threat."""

    audit_focus: Annotated[AuditFocus, Mark.KEPT] = "comprehensive"
    security_scope: Annotated[str, Mark.UNLISTED, Mark.KEPT] = ""
    threat_level: Annotated[Literal["low", "medium", "high", "critical"], Mark.UNLISTED, Mark.KEPT] = "medium"
    compliance_requirements: Annotated[list[str], Mark.UNLISTED, Mark.KEPT] = []

    def prompt_options(self) -> Mapping[str, object]:
        return {
            "Focus": self.audit_focus,
            "Scope": self.security_scope,
            "Threat level": self.threat_level,
            "Must comply with": self.compliance_requirements,
        }

    def skip_reason(self) -> str | None:
        return when_certain(self)


TOOL = ReviewTool(
    name="secaudit",
    description="Audit files for exploitable security flaws. Say in prompt who can reach the system and what it"
    " protects.",
    request=SecAuditRequest,
    task="Audit this code for security flaws.",
    phases=(
        "List the entry points, who can reach each, and what is worth protecting.",
        "Follow untrusted input to queries, commands, paths and pages, and check authorisation on every route.",
        "Check secrets, cryptography, configuration and dependencies.",
    ),
)
