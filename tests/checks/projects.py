"""Small real projects, and a model's edits to them."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from checks.commands import grant
from conf.settings import load_settings
from workspace.file_access import FileAccess
from workspace.project_file import read_project_file

CALC = "def add(a, b):\n    return a + b\n\n\ndef halve(a):\n    return a / 2\n"
CALC_TESTS = "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"
ONE_PASS = '<testsuite><testcase classname="a" name="b"/></testsuite>'
_MODULES = {"pytest": ("pytest", "_pytest", "py.py", "pluggy*", "iniconfig", "packaging", "pygments")}


def make_environment(folder, *tools):
    """A real virtual environment with only these tools, taken from the one that runs the tests."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return install(folder, *tools)


def install(environment, *tools):
    packages = next(environment.glob("lib/python*/site-packages"))
    patterns = (pattern for tool in tools for pattern in _MODULES.get(tool, (tool,)))
    for source in (found for pattern in patterns for found in Path(sysconfig.get_path("purelib")).glob(pattern)):
        if source.is_dir():
            shutil.copytree(source, packages / source.name, copy_function=_share)
        else:
            _share(source, packages / source.name)
    return packages


def _share(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def configure(repo, environment, table):
    """Write a [check] table and trust it, without the second that `confer trust` takes to start."""
    repo.write(".confer.toml", f"[check]\n{table}\n")
    grant(read_project_file(repo.path, FileAccess(repo.path)), load_settings(environment).folders)


def scripted(repo, environment, script=""):
    """A project whose test command is this shell script, and then a passing report."""
    repo.write("suite.sh", f"{script}\necho '{ONE_PASS}' > \"$1/junit.xml\"\n")
    configure(repo, environment, 'test = "sh suite.sh {reports}"')


def snapshot(folder):
    return {file: (file.stat().st_mtime_ns, file.is_file() and file.read_bytes()) for file in folder.rglob("*")}


def edit(path, old, new):
    return f'<edit path="{path}">\n<old>\n{old}\n</old>\n<new>\n{new}\n</new>\n</edit>\n'


def write(path, content):
    return f'<write path="{path}">\n{content}</write>\n'


def apply(repo, reply):
    patch = repo.path.parent / "change.patch"
    patch.write_bytes(reply["patch"].encode())
    repo.git("apply", str(patch))


def finding(title, file, line, quote, severity="high"):
    return {"title": title, "severity": severity, "file": file, "line": line, "quote": quote, "detail": f"{title}."}


def script_proofs(endpoint, *scripts):
    """Each script is a finding and then the answers to the rounds of its proof, of which the last repeats."""
    rounds = {found["title"]: list(answers) for found, *answers in scripts}

    def answer(request):
        if "Show the claimed fault" not in request.question:
            return {"summary": "Faults.", "findings": [found for found, *_ in scripts]}
        (answers,) = [answers for title, answers in rounds.items() if f'"title": "{title}"' in request.question]
        return answers.pop(0) if len(answers) > 1 else answers[0]

    endpoint.default = answer
