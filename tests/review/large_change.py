"""A change that needs several parts, and a reviewer that finds the faults in whatever it is shown."""

import re

FAULT = re.compile(r"risky_(\w+)\(\)")
STEP = re.compile(r"step_\d+_\d+")
SMALL_PARTS = {"CONFER_PART_TOKENS": "4000", "CONFER_CONTEXT_TOKENS": "0"}


def module(number, lines=60, fault=None):
    """Source in which every line has a name of its own."""
    rows = [f"step_{number}_{line} = compute({line}, {number})" for line in range(lines)]
    if fault:
        rows[lines // 2] += f" + risky_{fault}()"
    return "\n".join(rows) + "\n"


def write_modules(repo, count=12, faults=()):
    """Commit a base, and leave so many new modules uncommitted. `faults` are the numbers of those that have one."""
    repo.write("README.md", "A shop.\n")
    repo.commit()
    for number in range(count):
        repo.write(f"src/m{number:02}.py", module(number, fault=f"in{number}" if number in faults else None))


def is_last_pass(request):
    return "this is the last pass" in request.question


def code_in(request):
    """A request's text without the findings that it lists."""
    return "\n".join(line for line in request.text.split("\n") if not line.startswith('{"file"'))


def reviewer(request):
    """Report each call of a `risky_` function, and give no file's name but its quote."""
    if is_last_pass(request):
        return {"summary": "The verdict on the whole.", "findings": []}
    names = dict.fromkeys(FAULT.findall(code_in(request)))
    findings = [{"title": f"Fault {name}", "severity": "high", "quote": f"+ risky_{name}()"} for name in names]
    return {"summary": "Read it.", "findings": findings}


def steps_in(requests):
    """The names of the lines that these requests showed, other than in a last pass."""
    return [name for request in requests if not is_last_pass(request) for name in STEP.findall(code_in(request))]


def titles(reply):
    return sorted(finding["title"] for finding in reply.get("findings", ()))
