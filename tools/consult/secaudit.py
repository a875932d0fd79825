"""secaudit: what an attacker could do."""

from typing import Annotated, Literal

from review.pipeline import FINDINGS, ReviewRequest
from tools.arguments import Mark
from tools.steps import when_certain
from tools.workflow import WorkflowTool

AuditFocus = Literal["owasp", "compliance", "infrastructure", "dependencies", "comprehensive"]


class SecAuditRequest(ReviewRequest):
    audit_focus: Annotated[AuditFocus, Mark.KEPT] = "comprehensive"
    security_scope: Annotated[str, Mark.UNLISTED, Mark.KEPT] = ""
    threat_level: Annotated[Literal["low", "medium", "high", "critical"], Mark.UNLISTED, Mark.KEPT] = "medium"
    compliance_requirements: Annotated[list[str], Mark.UNLISTED, Mark.KEPT] = []


TOOL = WorkflowTool(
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
    brief=lambda request: {
        "Focus": request.audit_focus,
        "Scope": request.security_scope,
        "Threat level": request.threat_level,
        "Must comply with": request.compliance_requirements,
    },
    skip=when_certain,
    report=FINDINGS,
)
