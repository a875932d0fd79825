"""The recipes of docs/pull-requests.md, with their steps run in a shell as a runner would run them."""

import re
import shlex

import pytest
import yaml

from simulator_tests.recipes import publish, recipe
from tests.publish.fake_forge import serving
from tests.publish.fake_github import FakeGitHub
from tests.publish.fake_gitlab import FakeGitLab
from tests.publish.gitea import GiteaPullRequest, gitea_server
from tests.publish.shop import ZERO, Model, branch
from tests.support.clients import ROOT

PAGE = "pull-requests.md"


@pytest.fixture
def shop(repo, endpoint):
    Model(endpoint).reports = [ZERO]
    repo.write("uv.toml", "")
    return branch(repo)


@pytest.fixture
def action(checkout, shell, uv_calls):
    """Runs the step of a workflow that uses the Action, and returns the last of its own steps that ran."""
    manifest = yaml.safe_load((checkout / "action.yml").read_text(encoding="utf-8"))

    async def run(workflow, forge, **more):
        (used,) = [step for step in workflow["jobs"]["review"]["steps"] if "OWNER/confer@" in step.get("uses", "")]
        inputs = {name: each["default"] for name, each in manifest["inputs"].items()}
        given = used.get("with", {}) | more
        assert given.keys() <= inputs.keys()
        values = {"github.token": forge.token}
        values |= {f"inputs.{name}": _filled(value, values) for name, value in (inputs | given).items()}
        job = {name: value for name, value in forge.job.items() if name != "GITHUB_TOKEN"}  # a runner does not set it
        for step in manifest["runs"]["steps"]:
            assert step["shell"] == "bash" and "${{" not in step["run"]
            variables = job | {name: _filled(value, values) for name, value in step.get("env", {}).items()}
            line = f"bash --noprofile --norc -eo pipefail -c {shlex.quote(step['run'])}"
            done = await shell(line, GITHUB_ACTION_PATH=str(checkout), **variables)
            if done.code:
                break
        return done

    return run


def _filled(text, values):
    return re.sub(r"\$\{\{ (\S+) \}\}", lambda found: values[found[1]], text)


async def test_the_action_posts_and_takes_its_inputs_as_text(action, shop, endpoint):
    workflow = yaml.safe_load(recipe("name: Confer\n", PAGE))
    prompt = 'Mind $(touch ran) and "quotes".\n--dry-run'
    inputs = {"models": "alpha, beta", "fail-on": "high", "prompt": prompt, "arguments": "--max-comments 5\n*.py"}

    with serving(FakeGitHub(shop)) as forge:
        plain = await action(workflow, forge)
        gated = await action(workflow, forge, **inputs)

    assert (plain.code, gated.code) == (0, 1), plain.err + gated.err
    assert ([thread.line for thread in forge.threads()], len(forge.comments())) == ([ZERO["line"]], 1)
    assert {request.model for request in endpoint.requests if prompt in request.question} == {"alpha", "beta"}
    assert "narrowed to *.py" in gated.err
    assert shop.git("status", "--porcelain") == ""


async def test_the_action_needs_no_checkout(action, shop):
    with gitea_server() as gitea:
        forge = GiteaPullRequest(gitea, shop, from_fork=True)
        shop.path.rename(shop.path.with_name("elsewhere"))
        shop.path.mkdir()

        done = await action(yaml.safe_load(recipe("name: Confer, for forks too", PAGE)), forge)

        assert (done.code, [thread.line for thread in forge.threads()]) == (0, [ZERO["line"]]), done.err


async def test_on_gitea_the_jobs_own_token_posts_and_knows_who_may_dismiss(action, shop):
    text = recipe("name: Confer on Gitea", PAGE)
    shop.write(".gitea/workflows/confer.yml", text)
    shop.commit()
    with gitea_server() as gitea:
        forge = GiteaPullRequest(gitea, shop)
        forge.token = forge.job_token()
        forge.account = "gitea-actions"

        first = await action(yaml.safe_load(text), forge)
        (thread,) = forge.threads()
        forge.resolve("writer", thread)
        second = await action(yaml.safe_load(text), forge, **{"fail-on": "high"})

        assert (first.code, second.code, len(forge.threads())) == (0, 0, 1), first.err + second.err


async def test_the_gitlab_job_posts(checkout, shop, shell, tmp_path, uv_calls):
    text = recipe("confer:", PAGE)
    publish(checkout, tmp_path / "home")
    script = "\n".join(yaml.safe_load(text)["confer"]["script"])

    with serving(FakeGitLab(shop)) as forge:
        done = await shell(f"bash -eo pipefail -c {shlex.quote(script)}", TMPDIR=str(tmp_path), **forge.job)

    assert (done.code, [thread.line for thread in forge.threads()]) == (0, [ZERO["line"]]), done.err
    assert text == (ROOT / "examples/gitlab-ci.yml").read_text(encoding="utf-8")
