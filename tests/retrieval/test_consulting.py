"""What the engine adds to a question, as the model receives it."""

from pathlib import Path

import pytest

from tests.retrieval.shop import FILES, files, filler, shown, write_shop
from tests.support.team import team_server

KEY = "sk-" + "Ab3dEf6h" * 5


async def test_a_review_gets_related_code_once_with_true_line_numbers(confer, endpoint, repo):
    paths = write_shop(repo)

    reply = await confer("codereview", files=[paths["shop/pricing.py"]])

    lines = shown(endpoint.last)
    assert len(lines) == len(set(lines))
    assert all(FILES[path].split("\n")[n - 1] == text for path, n, text in lines)
    related = {"shop/checkout.py": "8-10", "shop/money.py": "1-2", "tests/test_pricing.py": "4-5"}
    assert set(reply["files"]["added"]) == {f"{paths[name]}:{lines}" for name, lines in related.items()}


async def test_a_named_range_is_completed_but_not_repeated(confer, endpoint, repo):
    path = write_shop(repo)["shop/pricing.py"]

    await confer("debug", prompt="apply_discount is wrong", files=[f"{path}:6-7"])

    assert [n for file, n, _ in shown(endpoint.last) if file == "shop/pricing.py" and 6 <= n <= 9] == [6, 7, 8, 9]


async def test_precommit_gets_the_callers_and_tests_of_what_changed(confer, endpoint, repo):
    write_shop(repo)
    repo.commit()
    repo.write("shop/pricing.py", FILES["shop/pricing.py"].replace("1 - rate", "1 + rate"))

    await confer("precommit", path=str(repo))

    names = {Path(path).name for path, _, _ in shown(endpoint.last)}
    assert names == {"checkout.py", "test_pricing.py", "money.py"}  # the diff shows all of the changed function


async def test_precommit_gets_the_callers_that_a_rename_left_behind(confer, endpoint, repo):
    write_shop(repo)
    repo.commit()
    repo.write("shop/pricing.py", FILES["shop/pricing.py"].replace("apply_discount", "reduce_price"))

    await confer("precommit", path=str(repo))

    assert "amounts = [apply_discount(item, tier)" in endpoint.last.question


async def test_a_traceback_in_a_named_log_counts(confer, endpoint, repo):
    write_shop(repo)
    log = repo.write("run.log", 'Traceback:\n  File "/srv/shop/mail.py", line 2, in send_newsletter\n')

    await confer("debug", prompt="Why?", files=[log])

    assert "shop/mail.py" in {path for path, _, _ in shown(endpoint.last)}


@pytest.mark.parametrize("switch", [{"auto_context": False}, {"context_tokens": 0}])
async def test_it_can_be_turned_off(confer, endpoint, repo, switch):
    path = write_shop(repo)["shop/pricing.py"]
    await confer("codereview", files=[path], **switch)
    assert {file for file, _, _ in shown(endpoint.last)} == {"shop/pricing.py"}


async def test_outside_a_repository_only_named_files_go(confer, endpoint, tmp_path):
    for name in ("a.py", "b.py"):
        (tmp_path / name).write_text(f"def needle_{name[0]}():\n    needle_a()\n", encoding="utf-8")

    await confer("codereview", prompt="needle", files=[str(tmp_path / "a.py")], path=str(tmp_path))

    assert "needle_b" not in endpoint.last.text


@pytest.mark.parametrize(("prompt", "sent"), [("Explain find_needle", "return 'found'"), ("Hello", "def step_0(")])
async def test_a_file_too_large_for_the_window_sends_its_best_functions(confer, endpoint, tmp_path, prompt, sent):
    file = tmp_path / "large.py"
    file.write_text(filler(900) + "def find_needle():\n    return 'found'\n", encoding="utf-8")

    reply = await confer("chat", prompt=prompt, files=[str(file)], model="tiny")

    assert sent in endpoint.last.question
    assert "step_800" not in endpoint.last.question
    assert reply["files"]["added"]


async def test_a_bundles_long_line_is_passed_over_for_the_lines_that_fit(confer, endpoint, tmp_path):
    file = tmp_path / "bundle.js"
    file.write_text("function f(a){return a+1};" * 40_000 + "\n\nconst find_needle = 1;\n", encoding="utf-8")

    await confer("chat", prompt="Explain find_needle", files=[str(file)], model="tiny")

    assert [text for _, _, text in shown(endpoint.last) if text] == ["const find_needle = 1;"]


async def test_secrets_are_masked_reported_and_kept_out_of_the_cache(confer, endpoint, repo, environment):
    repo.write("client.py", f"def open_gateway():\n    return login('{KEY}')\n")

    reply = await confer("debug", prompt="open_gateway fails", path=str(repo))

    assert "login('[REDACTED]')" in endpoint.last.question
    assert any("1 in" in warning and "client.py" in warning for warning in reply["warnings"])
    assert files(await confer("context", prompt=KEY[3:], path=str(repo))) == []


async def test_credential_files_ignored_files_and_links_out_are_never_found(confer, repo, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "a.py").write_text("needle = 1\n", encoding="utf-8")
    (repo.path / "link.py").symlink_to(tmp_path / "outside" / "a.py")
    (repo.path / "linked").symlink_to(tmp_path / "outside")
    repo.write(".gitignore", "built/\n")
    for name in (".env", "secrets.yaml", ".aws/config", "built/a.py", "node_modules/a/a.js", "kept.py"):
        repo.write(name, "needle = 1\n")
    (repo.path / "inward.py").symlink_to(repo.path / "built" / "a.py")
    frames = [tmp_path / "outside" / "a.py", "../outside/a.py", "link.py", repo.path / "built" / "a.py"]
    prompt = "needle .env\n" + "\n".join(f'File "{path}", line 1' for path in frames)

    assert files(await confer("context", prompt=prompt, path=str(repo))) == ["kept.py"]


async def test_a_remote_caller_searches_only_inside_the_roots(environment, endpoint, repo):
    write_shop(repo)
    async with team_server(environment | {"CONFER_ROOTS": str(repo.path / "shop")}) as team, team.connect() as confer:
        reply = await confer("context", prompt="apply_discount", path=str(repo.path / "shop"))
        refused = await confer.error("context", prompt="apply_discount", path=str(repo))
        inline = [{"path": "new.py", "content": "from shop import money\n\ndef f():\n    return round_cents(1)\n"}]
        await confer("codereview", inline_files=inline, path=str(repo.path / "shop"))

    assert files(reply) == ["pricing.py", "checkout.py"]
    assert "CONFER_ROOTS" in refused["content"]
    assert "def round_cents" in endpoint.last.question


CODECS = "".join(
    f"class {name}:\n" + '    """' + "Unrelated prose. " * 30 + '"""\n\n'
    "    def feed_bytes(self, data):\n        self.data = data\n\n"
    "    def size(self):\n        return 0\n\n"
    f"    def flush_bytes(self):\n        return {name.lower()}_of(self.data)\n\n\n"
    for name in ("Gzip", "Zstd")
)


async def test_neighbouring_methods_come_as_one_block_under_their_classes(confer, endpoint, repo):
    path = repo.write("codecs.py", CODECS)

    reply = await confer("debug", prompt="feed_bytes() then flush_bytes() loses data", path=str(repo))

    assert reply["files"]["added"] == [f"{path}:1-1,4-14,17-24"]
    assert [text for _, _, text in shown(endpoint.last) if text.startswith("class")] == ["class Gzip:", "class Zstd:"]
    assert endpoint.last.question.count("<file ") == 3


async def test_found_code_goes_again_once_it_has_changed_but_not_when_it_only_moved(confer, endpoint, repo):
    path = write_shop(repo)["shop/pricing.py"]
    first = await confer("debug", prompt="apply_discount is wrong", path=str(repo))
    thread, moved = {"continuation_id": first["continuation_id"]}, "# A\n# B\n" + FILES["shop/pricing.py"]

    repo.write("shop/pricing.py", moved)
    await confer("chat", prompt="And now?", **thread)
    assert endpoint.last.question == "And now?"

    repo.write("shop/pricing.py", moved.replace("1 - rate", "1 - rate / 100"))
    reply = await confer("chat", prompt="Is that it?", **thread)
    assert "rate / 100" in endpoint.last.question
    assert [added.partition(":")[0] for added in reply["files"]["added"]] == [path]

    await confer("chat", prompt="Sure?", **thread)
    assert endpoint.last.question == "Sure?"


async def test_a_task_that_asks_for_a_changelog_entry_gets_the_changelog(confer, endpoint, repo):
    write_shop(repo)
    repo.write("CHANGELOG.md", "## Unreleased\n\n- Faster mail.\n")

    await confer("chat", prompt="Fix apply_discount and add a changelog entry", path=str(repo), auto_context=True)

    assert "Faster mail." in endpoint.last.question


async def test_a_failed_assertion_brings_what_the_test_calls_and_not_the_tests_that_passed(confer, endpoint, repo):
    write_shop(repo)
    log = "\u2713 shop/mail.py (3)\n"

    await confer("debug", prompt=f"{log}tests/test_pricing.py:5: AssertionError", path=str(repo))

    assert "1 - rate" in endpoint.last.question
    assert "shop/mail.py" not in {path for path, _, _ in shown(endpoint.last)}


async def test_a_changed_method_brings_the_rest_of_its_small_class(confer, endpoint, repo):
    repo.write("codecs.py", CODECS)
    repo.commit()
    repo.write("codecs.py", CODECS.replace("self.data = data", "self.data = None", 1))

    await confer("precommit", path=str(repo))

    assert any("gzip_of" in text for _, _, text in shown(endpoint.last))
    assert "zstd_of" not in endpoint.last.question


async def test_found_code_that_grew_past_the_budget_is_reported_and_not_sent(confer, endpoint, repo):
    path = repo.write("prices.py", "def round_price(cents):\n    return cents\n")
    thread = (await confer("debug", prompt="round_price() is off", path=str(repo)))["continuation_id"]
    repo.write("prices.py", "def round_price(cents):\n" + "    cents += 1\n" * 12_000)

    reply = await confer("chat", prompt="Thanks", continuation_id=thread)

    assert (endpoint.last.question, reply["files"]["omitted"][0]["path"]) == ("Thanks", path)
