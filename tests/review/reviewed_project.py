"""A small project, reports of faults in it, and a way to have it reviewed."""

SOURCE = """\
import sqlite3


def total(db, user):
    row = db.execute(f"SELECT sum FROM orders WHERE user = '{user}'").fetchone()[0]
    return row


def average(numbers):
    if numbers is None:
        return 0
    count = len(numbers)
    return sum(numbers) / count
"""
QUERY = SOURCE.split("\n")[4].strip()
DIVISION = "return sum(numbers) / count"
REASON = "Callers never pass an empty list."


def report(title, detail="", *, quote=DIVISION, line=13, severity="high", file="shop.py", **more):
    return {"file": file, "line": line, "quote": quote, "severity": severity, "title": title, "detail": detail} | more


ZERO = report("Division by zero", "An empty list makes count 0.", kind="empty_or_zero")
ZERO_REWORDED = report("Crashes on an empty list", "Raises ZeroDivisionError when there are no numbers.")
PRECISION = report("Rounding errors in money", "Binary floats drift by a cent.", kind="precision")
INJECTION = report("SQL injection", "user is interpolated into the query.", quote=QUERY, line=5, severity="critical")


def answer(*reports):
    return {"summary": "Looked.", "findings": list(reports)}


def titles(reply):
    return [finding["title"] for finding in reply.get("findings", ())]


class Reviewer:
    """`await review(ZERO)`: a review of a project's shop.py in which the model makes these reports."""

    def __init__(self, confer, endpoint, folder):
        self.confer = confer
        self.endpoint = endpoint
        self.folder = folder

    async def __call__(self, *reports, tool="codereview", name="shop.py", **arguments):
        self.endpoint.say(answer(*reports))
        named = {} if tool == "precommit" or "continuation_id" in arguments else {"files": [f"{self.folder}/{name}"]}
        return await self.confer(tool, path=str(self.folder), auto_context=False, **named, **arguments)

    async def id_of(self, one, **arguments):
        (finding,) = (await self(one, **arguments))["findings"]
        return finding["id"]

    async def dismiss(self, one, reason=REASON, **arguments):
        finding_id = await self.id_of(one, **arguments)
        await self.confer("dismiss", finding_id=finding_id, reason=reason, path=str(self.folder))
        return finding_id
