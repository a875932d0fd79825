"""Commits that bring bugs and fix them, and a scripted reviewer that knows where they are."""

import re


def source(name, divisor="len(values) - 1"):
    """A module whose line 4 is faulty, unless it is given the right divisor."""
    return f'def {name}(values):\n    """The mean."""\n    total = sum(values)\n    return total / ({divisor})\n'


class History:
    def __init__(self, repo):
        self.repo = repo

    def commit(self, subject, files):
        """Returns the commit's id. A file whose content is None is removed."""
        for name, content in files.items():
            if content is None:
                (self.repo.path / name).unlink()
            else:
                self.repo.write(name, content)
        self.repo.git("add", "-A")
        self.repo.git("commit", "-q", "-m", subject)
        return self.repo.git("rev-parse", "HEAD").strip()

    def bugs(self, count):
        """Add mean0.py and so on, each fixed by the next commit. Returns the faulty commits."""
        faulty = []
        for name in (f"mean{number}" for number in range(count)):
            faulty.append(self.commit(f"Add {name}", {f"{name}.py": source(name)}))
            self.commit(f"Fix the divisor of {name}", {f"{name}.py": source(name, "len(values)")})
        return faulty


def bug_in(request):
    """The number of the bug that a request shows: the latest, since no later one may be seen."""
    return max(map(int, re.findall(r"mean(\d+)", request.text)))


def finding(number, *, on_the_fault=True):
    line, quote = (4, "return total / (len(values) - 1)") if on_the_fault else (1, f"def mean{number}(values):")
    title = "The divisor is one too small" if on_the_fault else "The name says nothing"
    return {"file": f"mean{number}.py", "line": line, "quote": quote, "severity": "high", "title": title}


def reviewer(**catches):
    """Each model finds the bugs with these numbers, and in the others remarks on a line that was never fixed."""

    def answer(request):
        number = bug_in(request)
        return {"summary": "Read.", "findings": [finding(number, on_the_fault=number in catches[request.model])]}

    return answer
