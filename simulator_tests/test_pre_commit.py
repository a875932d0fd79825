"""The documented recipe, through the real pre-commit and git. Dependencies come from the test environment."""

import os
import sysconfig
from pathlib import Path

from simulator_tests.recipes import publish, recipe
from tests.cli.hooks.agent import FAULT, FAULTY, FIXED
from tests.review.test_panel_review import review
from tests.support.clients import ROOT

OFFLINE = {
    "PIP_NO_INDEX": "1",
    "PIP_NO_DEPS": "1",
    "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one backwards
    "PIP_IGNORE_INSTALLED": "1",
    "VIRTUALENV_NO_PERIODIC_UPDATE": "1",
    "PYTHONPATH": sysconfig.get_path("purelib"),
}


async def test_a_finding_stops_the_commit_and_the_fix_goes_through(checkout, environment, endpoint, repo, shell):
    publish(checkout, Path(environment["HOME"]))
    environment |= OFFLINE | {"PATH": os.pathsep.join([sysconfig.get_path("scripts"), environment["PATH"]])}
    assert (await shell(f"pre-commit validate-manifest '{ROOT}/.pre-commit-hooks.yaml'")).code == 0
    repo.write(".pre-commit-config.yaml", recipe("repos:"))
    repo.write("notes.py", "notes = 1\n")
    set_up = await shell("set -e\n" + recipe("pre-commit autoupdate"))
    assert set_up.code == 0, set_up.out + set_up.err
    repo.git("add", "-A")
    assert (await shell("SKIP=confer-review git commit -m Start")).code == 0
    repo.write("shop.py", FAULTY)
    repo.git("add", "shop.py")
    repo.write("notes.py", "notes = 'NOT-STAGED'\n")
    endpoint.say(review(FAULT), review(FAULT | {"severity": "low", "title": "A nit"}))

    stopped = await shell("git commit -m Average")

    assert (stopped.code, "Division by zero" in stopped.err) == (1, True), stopped.err
    assert "def average" in endpoint.last.question
    assert "NOT-STAGED" not in endpoint.last.text

    repo.write("shop.py", FIXED)
    passed = await shell("git commit -m Average shop.py")  # which gives its hooks a temporary index

    assert (passed.code, "A nit" in passed.err) == (0, True), passed.err
    assert "if numbers else 0" in endpoint.last.question
    assert repo.git("log", "--format=%s").split() == ["Average", "Start"]
