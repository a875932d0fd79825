"""What of a project's rules reaches a model."""

import os
import re
from pathlib import Path

import pytest

ARCHITECTURE = """# Architecture

## Money

Prices are integer cents. A float never holds an amount.

## Logging

Write logs through the shared logger, one event to a line.

```sh
# Not a heading
tail shop.log
```

## Branding

The logo is teal, and keeps a margin of its own height.
"""
CART = "def total(items):\n    return sum(float(item.price) for item in items)\n"


@pytest.fixture
def rules(confer, repo):
    """The rules that a reply names, from the project's top."""

    async def named(prompt, tool="chat", **more):
        reply = await confer(tool, prompt=prompt, path=str(repo), **more)
        return [rule.removeprefix(f"{repo}/") for rule in reply.get("files", {}).get("rules", [])]

    return named


async def test_only_the_passage_that_bears_on_the_question_is_sent(rules, repo, endpoint):
    repo.write("ARCHITECTURE.md", ARCHITECTURE)

    assert await rules("How should I store a price?") == ["ARCHITECTURE.md:3-5"]
    assert "5| Prices are integer cents." in endpoint.last.question
    assert "teal" not in endpoint.last.text
    assert await rules("Where does logging go?") == ["ARCHITECTURE.md:7-14"]
    assert await rules("What is the capital of France?") == []


async def test_a_bare_review_gets_the_rules_that_concern_the_code(rules, repo, write):
    repo.write("ARCHITECTURE.md", ARCHITECTURE)
    typed = await write("Annotate every signature.", "python typing")
    await write("Deploy on Tuesdays.", "release schedule")

    named = await rules("Review this code.", "codereview", files=[repo.write("cart.py", CART)])

    assert set(named) == {"ARCHITECTURE.md:3-5", f"global:default/{typed}"}
    assert await rules("Review this code.", "codereview", files=[repo.write("a.c", "int twice(int n);\n")]) == []


async def test_style_rules_and_a_folders_own_instructions_go_with_any_code_there(rules, repo):
    repo.write("CONTRIBUTING.md", "# Coding style\n\nNo abbreviations.\n\n# Code of conduct\n\nBe kind.\n")
    repo.write("pay/AGENTS.md", "Two people approve anything here.\n")
    repo.write("web/AGENTS.md", "Mind the bundle's weight.\n")

    assert await rules("Fine?", files=[repo.write("pay/cart.py", CART)]) == ["CONTRIBUTING.md:1-3", "pay/AGENTS.md"]
    assert await rules("Fine?") == []


async def test_documents_are_kept_current(rules, repo, endpoint):
    (repo.path / "docs" / "adr").mkdir(parents=True)
    for folder in (repo.path, repo.path / "docs", repo.path / "docs" / "adr"):
        os.utime(folder, (1, 1))
    assert await rules("Which queue do we run?") == []

    file = repo.write("docs/adr/0001.md", "# Queue\n\nWe chose Kafka.\n")
    os.utime(file, (1, 1))
    assert await rules("Which queue do we run?") == ["docs/adr/0001.md"]

    repo.write("docs/adr/0001.md", "# Queue\n\nWe chose Redis.\n")
    await rules("Which queue do we run?")
    assert "We chose Redis." in endpoint.last.question

    repo.write("docs/adr/0001.md", "# Queue\n\n## Status\n\nSuperseded by 0002\n")
    assert await rules("Which queue do we run?") == []

    Path(file).unlink()
    repo.write("CLAUDE.md", "The queue is NATS.\n")
    assert await rules("Which queue do we run?") == ["CLAUDE.md"]


async def test_other_formats_and_encodings_are_split_by_heading(rules, repo):
    rst = "=====\nGuide\n=====\n\nQueues\n~~~~~~\n\nKafka.\n\nFonts\n~~~~~\n\nSerif.\n"
    repo.write("docs/a.rst", rst.replace("\n", "\r\n").encode("utf-16"))
    repo.write("docs/b.adoc", "= Guide\n\n== Caches\n\nVarnish.\n\n== Icons\n\nRound.\n")
    repo.write("docs/c.md", "---\ntitle: Zebra\n---\nTracing\n-------\n\nSample a tenth.\n")

    assert await rules("queues") == ["docs/a.rst:5-8"]
    assert await rules("caches") == ["docs/b.adoc:3-5"]
    assert await rules("tracing") == ["docs/c.md:4-7"]
    assert await rules("zebra") == []


async def test_a_long_section_is_sent_in_part_and_a_copy_or_named_document_once(rules, repo, endpoint):
    items = [f"- Item {number} concerns nothing much, and says so at some length." for number in range(200)]
    text = "\n".join(["# Notes", *items[:150], "- Webhooks are signed.", *items[150:]])
    file = repo.write("AGENTS.md", text)
    repo.write("CLAUDE.md", text)

    await rules("Tell me about webhooks")
    assert endpoint.last.question.count("Webhooks are signed.") == 1
    assert len(endpoint.last.question) < 1500
    assert await rules("Tell me about webhooks", files=[file]) == []


async def test_the_budget_holds_and_a_rule_beyond_it_is_named(connect, repo, endpoint, write):
    for number in range(12):
        repo.write(f"docs/{number}.md", f"# Caching {number}\n\n" + "Some prose. " * 20)
    long = await write("Long. " * 2000, "caching")

    async with connect(CONFER_DESIGN_TOKENS="400") as confer:
        reply = await confer("chat", prompt="caching", path=str(repo))
    assert 0 < len(reply["files"]["rules"]) < 12
    assert len(endpoint.last.question) <= 400 * 3 + len("caching")
    assert [each["path"] for each in reply["files"]["omitted"]] == [f"global:default/{long}"]

    async with connect(CONFER_DESIGN_TOKENS="0") as confer:
        assert "files" not in await confer("chat", prompt="caching", path=str(repo))


async def test_secrets_ignored_files_and_links_out_of_the_project_stay_home(confer, repo, endpoint, tmp_path, write):
    token = "ghp_" + "a1B2" * 9
    repo.write("docs/deploy.md", f"# Deploying\n\nUse {token}.\n")
    repo.write(".gitignore", "docs/private.md\nadr/\n")
    private = repo.write("docs/private.md", "# Deploying\n\nHIDDEN one\n")
    repo.write("adr/1.md", "# Deploying\n\nHIDDEN two\n")
    repo.write("docs/.ssh/notes.md", "# Deploying\n\nHIDDEN three\n")
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "diary.md").write_text("# Deploying\n\nHIDDEN four\n", encoding="utf-8")
    (repo.path / "docs" / "diary.md").symlink_to(tmp_path / "outside" / "diary.md")
    (repo.path / "docs" / "alias.md").symlink_to(private)
    (repo.path / "doc").symlink_to(tmp_path / "outside")
    await write(f"The key is {token}.", "deploying")

    reply = await confer("chat", prompt="How is deploying done?", path=str(repo))

    assert len(reply["files"]["rules"]) == 2
    assert not re.search(f"HIDDEN|{token}", endpoint.last.text)
    assert "redacted" in reply["warnings"][0]
    assert {Path(each["path"]).name for each in reply["files"]["omitted"]} == {"diary.md", "alias.md", "notes.md"}


async def test_an_oversized_document_is_reported(confer, repo):
    file = repo.write("docs/huge.md", "words\n" * 200_000)
    (omitted,) = (await confer("chat", prompt="words", path=str(repo)))["files"]["omitted"]
    assert (omitted["path"], "narrow the globs" in omitted["reason"]) == (file, True)


async def test_globs_replace_the_usual_documents(rules, repo):
    for name in ("ARCHITECTURE.md", "rules/a.md", "rules/old/b.md", "api/spec.yaml", "x/y/RULES.md", "rules/c.py"):
        repo.write(name, f"Pagination, says {name}\n")
    assert await rules("pagination") == ["ARCHITECTURE.md"]

    repo.write(".confer.toml", '[design]\nglobs = ["./rules/", "!rules/old", "api/*.yaml", "**/RULES.md"]\n')
    assert set(await rules("pagination")) == {"rules/a.md", "api/spec.yaml", "x/y/RULES.md"}

    repo.write(".confer.toml", "[design]\nglobs = []\n")
    assert await rules("pagination") == []


async def test_knowledge_comes_from_the_projects_scope_even_with_the_toolset_off(
    confer, connect, repo, endpoint, write
):
    for name in ("shop", "bank"):
        await confer("create_namespace", name=name, description=name)
        await write(f"The {name} retries twice.", "retries", f"{name}:default")
    await write("Everyone backs off.", "retries")

    async with connect(CONFER_TOOLSETS="consult") as plain:

        async def sent(settings):
            repo.write(".confer.toml", settings)
            reply = await plain("chat", prompt="Should we retry?", path=str(repo))
            return set(re.findall("Everyone|The shop|The bank", endpoint.last.question)), reply.get("warnings")

        assert await sent("") == ({"Everyone"}, None)
        assert await sent('[knowledge]\nscope = "shop:default"') == ({"Everyone", "The shop"}, None)
        found, (warning,) = await sent('[knowledge]\nscope = "shop:gone"')
        assert (found, "no scope shop:gone" in warning) == ({"Everyone"}, True)


async def test_global_knowledge_reaches_code_that_is_in_no_project(confer, write):
    id = await write("Prices are integer cents.", "money")
    reply = await confer("codereview", inline_files=[{"path": "cart.py", "content": CART}])
    assert reply["files"]["rules"] == [f"global:default/{id}"]


async def test_a_broken_project_file_is_a_warning_until_it_is_mended(confer, rules, repo):
    repo.write("ARCHITECTURE.md", ARCHITECTURE)
    repo.write(".confer.toml", '\n[design]\nglobs = ["../*.md"]\n')
    for _ in range(2):
        reply = await confer("chat", prompt="prices", path=str(repo))
        assert ".confer.toml, line 3" in reply["warnings"][0]
        assert "files" not in reply

    repo.write(".confer.toml", "")

    assert await rules("prices") == ["ARCHITECTURE.md:3-5"]


async def test_in_long_documents_one_word_in_common_is_chance_unless_it_is_the_whole_question(rules, repo):
    for page in range(20):
        sections = (f"## Part {n}\n\n" + " ".join(f"w{page}x{n}y{w}" for w in range(60)) for n in range(15))
        repo.write(f"docs/{page}.md", "\n\n".join(sections))
    repo.write("docs/hosting.md", "Run behind a reverse proxy.\n")
    repo.write("docs/CHANGELOG.md", "Fixed the proxy.\n")

    assert await rules("How do I reverse a linked list?") == []
    assert await rules("Why a proxy?") == ["docs/hosting.md"]


async def test_a_long_file_draws_a_short_rule_that_bears_on_it_and_no_long_passage_by_chance(rules, repo):
    words = [f"w{number}x" for number in range(150)]
    filler = " ".join(f"other{number}x" for number in range(50))
    repo.write(
        "docs/manual.md", f"# Manual\n\n{filler} {' '.join(words[:5])}\n\n# Money\n\nPrices are integer cents.\n"
    )
    file = repo.write("long.c", "\n".join([*words, *["price = cents;"] * 20]))

    assert await rules("Review this code.", "codereview", files=[file]) == ["docs/manual.md:5-7"]
    assert "1-3" in "".join(await rules("What about other7x?", files=[file]))


async def test_an_accent_matches_however_it_was_typed(rules, repo):
    repo.write("ARCHITECTURE.md", "Each re\u0301sume\u0301 is kept for a year.\n")
    assert await rules("r\u00e9sum\u00e9") == ["ARCHITECTURE.md"]


async def test_a_table_of_contents_and_a_tracebacks_stock_phrase_bring_no_rule(rules, repo):
    repo.write("docs/index.rst", "Pricing\n=======\n\n.. toctree::\n   :maxdepth: 2\n\n   pricing\n")
    repo.write("docs/errors.md", "# Failures\n\nYou may see Traceback (most recent call last) in the output.\n")

    assert await rules("Traceback (most recent call last):\nKeyError in pricing") == []


async def test_rules_come_before_the_manual_which_gives_two_passages_at_most(rules, repo, write):
    for number in range(6):
        repo.write(f"docs/guide{number}.md", f"# Prices {number}\n\nShow a price with format_price.\n")
    repo.write("docs/design/money.md", "# Prices\n\nThey are in cents.\n")
    always = await write("Every user-visible fix or feature needs a CHANGELOG.md entry.", "release notes")
    question = {"prompt": "Is the price right?", "files": [repo.write("cart.py", CART)]}

    named = await rules(**question)

    assert named[:2] == ["docs/design/money.md", f"global:default/{always}"] and len(named) == 4
    assert await rules("Add retries", auto_context=True) == [f"global:default/{always}"]
    repo.write(".confer.toml", '[design]\nglobs = ["docs"]\n')
    assert sum("guide" in rule for rule in await rules(**question)) == 6


async def test_a_secret_is_reported_only_in_a_passage_that_is_sent(confer, repo):
    repo.write("ARCHITECTURE.md", f"{ARCHITECTURE}\n## Proxies\n\nUse http://user:hunter2@proxy.\n")

    assert "warnings" not in await confer("chat", prompt="How should I store a price?", path=str(repo))
    (warning,) = (await confer("chat", prompt="Which proxies?", path=str(repo)))["warnings"]
    assert f"1 in {repo}/ARCHITECTURE.md" in warning
