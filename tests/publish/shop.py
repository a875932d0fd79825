"""A pull request's code, reports of faults in it, and a scripted model that makes them."""

from tests.review.reviewed_project import answer, report

PADDING = "".join(f"def step_{number}(value):\n    return value + {number}\n\n\n" for number in range(8))
BASE = f"""\
def total(db, user):
    check_access(user)
    row = db.execute("SELECT sum FROM orders WHERE user = ?", [user]).fetchone()
    return row[0]


{PADDING}def largest(numbers):
    return max(numbers)
"""
AVERAGE = """

def average(numbers):
    count = len(numbers)
    return sum(numbers) / count
"""
HEAD = BASE.replace("    check_access(user)\n", "") + AVERAGE
FIXED = HEAD.replace("count = len(numbers)", "count = len(numbers) or 1")


def at(quote, title, **more):
    line = next(number for number, text in enumerate(HEAD.split("\n"), 1) if quote.partition("\n")[0] in text)
    return report(title, "It fails for a new account.", quote=quote, line=line, **more)


ZERO = at("return sum(numbers) / count", "Division by zero")
UNCHECKED = report("Access is no longer checked", quote="check_access(user)", line=2, severity="critical")
NO_ROW = at("return row[0]", "A user without orders gives None", severity="medium")  # on an unchanged line of a hunk
FAR = at("return value + 4", "Adds the wrong number", severity="low")  # outside every hunk


def branch(repo):
    """Commit the base to main, and the head to a branch."""
    repo.write("shop.py", BASE)
    repo.commit()
    repo.git("checkout", "-q", "-b", "change")
    repo.write("shop.py", HEAD)
    repo.commit()
    return repo


class Model:
    """Reviews with the reports that it was last given, and upholds each claim that it is to check."""

    def __init__(self, endpoint):
        self.endpoint = endpoint
        self.reports = ()
        self.verdict = {"verdict": "upheld", "reason": "Nothing prevents it."}
        endpoint.default = self._answer

    @property
    def reviews(self):
        return [request for request in self.endpoint.requests if not _is_check(request)]

    def _answer(self, request):
        if _is_check(request):
            return {"verdicts": [{"id": number} | self.verdict for number in range(1, len(self.reports) + 1)]}
        return answer(*self.reports)


def _is_check(request):
    return "Try to refute each claim." in request.question
