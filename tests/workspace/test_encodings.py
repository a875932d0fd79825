"""Text in any encoding reaches the model, and the reply names every encoding that was a guess."""

import gzip
import json
import random
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conf import limits
from foundation.decoding import decode
from tests.support.clients import run_command

pytestmark = pytest.mark.quick

COMMENT = "Эта функция вычисляет общую сумму заказа и возвращает результат"
CODE = f"def order_total(order):\n    # {COMMENT}\n    return sum(order.prices)\n"
DIFF = "diff --git a/{0} b/{0}\n--- a/{0}\n+++ b/{0}\n@@ -0,0 +1 @@\n+# {1}\n"


def guesses(reply):
    return " ".join(warning for warning in reply.get("warnings", ()) if "guessed encoding" in warning)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
async def test_a_certain_encoding_is_not_mentioned(confer, endpoint, repo, encoding):
    reply = await confer("chat", prompt="?", files=[repo.write("a.py", CODE.encode(encoding))])

    assert f"2|     # {COMMENT}\n" in endpoint.last.question
    assert not guesses(reply)


@pytest.mark.parametrize("encoding", ["cp1251", "koi8-r"])
async def test_a_named_files_guess_is_named(confer, endpoint, repo, encoding):
    file = repo.write("a.py", ("x = 1\n" * 5000 + CODE).encode(encoding))

    reply = await confer("chat", prompt="?", files=[f"{file}:5001-5003"])

    assert f"5002|     # {COMMENT}\n" in endpoint.last.question
    assert f"{encoding} for {file}" in guesses(reply)


async def test_a_changes_guesses_are_named(confer, endpoint, repo):
    repo.write(".gitattributes", "hidden.py -diff\n")
    for name in ("edited.py", "hidden.py"):
        repo.write(name, "x = 1\n")
    repo.commit()
    for name in ("edited.py", "hidden.py", "new.py"):
        repo.write(name, CODE.encode("cp1251"))

    reply = await confer("precommit", path=str(repo), context_tokens=0)

    assert endpoint.last.question.count(COMMENT) == 3
    for name in ("edited.py (diff)", "hidden.py (diff)", "new.py"):
        assert f"cp1251 for {repo}/{name}" in guesses(reply)


async def test_each_file_of_a_saved_diff_has_its_own_encoding(confer, endpoint, repo):
    file = repo.write("a.diff", DIFF.format("a.py", COMMENT).encode("cp1251") + DIFF.format("b.py", "5 €").encode())

    reply = await confer("codereview", prompt="?", files=[file])

    assert COMMENT in endpoint.last.question and "5 €" in endpoint.last.question
    assert f"cp1251 for {file}" in guesses(reply)


@pytest.mark.parametrize(("tool", "budget"), [("chat", "context_tokens"), ("context", "max_tokens")])
async def test_found_codes_guess_is_named(confer, repo, tool, budget):
    file = repo.write("orders.py", CODE.encode("cp1251"))
    repo.write("other.py", f"# {COMMENT}\n".encode("cp1251"))

    reply = await confer(tool, prompt="What does order_total do?", path=str(repo), **{budget: 4000})

    assert f"cp1251 for {file}." in guesses(reply)
    assert "other.py" not in guesses(reply)


async def test_a_design_documents_guess_is_named(confer, endpoint, repo):
    file = repo.write("AGENTS.md", f"# Totals\n\nAn order's total must be rounded. {COMMENT}\n".encode("cp1251"))

    reply = await confer("chat", prompt="Must an order's total be rounded?", path=str(repo), context_tokens=0)

    assert COMMENT in endpoint.last.text
    assert f"cp1251 for {file}" in guesses(reply)


@pytest.mark.parametrize("name", ["ask", "review"])
async def test_piped_inputs_guess_is_named(command, endpoint, repo, name):
    done = await command(name, "-", "--json", stdin=DIFF.format("a.py", COMMENT).encode("cp1251"), cwd=repo.path)

    assert COMMENT in endpoint.requests[0].question
    assert "cp1251 for standard input" in guesses(json.loads(done.out))


@given(st.text(st.characters(codec="utf-8", exclude_categories=["Cc"], exclude_characters="\ufeff")))
def test_any_utf_8_is_read_as_utf_8(text):
    decoded = decode(text.encode())

    assert (decoded.text, decoded.encoding, decoded.is_guess) == (text, "utf-8", False)


@pytest.mark.parametrize(
    "text",
    [
        "# coding: cp1252\nname = 'café'\n",
        "Ã©Ã¨â€™ ¤¤¤ ╔═╗ \u200b\u202e" * 50,
        "+/v8 begins like UTF-7",
        "\x1b[31m✗\x1b[0m\x1b[1m\x1b[0m\x08\x07\n" * 100,
        "x" * (limits.FILE_BYTES - 2) + "é",
    ],
    ids=["declared", "mojibake", "signature", "coloured", "largest"],
)
def test_odd_utf_8_is_read_as_utf_8(text):
    decoded = decode(text.encode())

    assert (decoded.text, decoded.is_guess) == (text, False)


@pytest.mark.parametrize(
    "raw",
    [
        Path(sys.executable).read_bytes()[:100_000],
        gzip.compress(Path(__file__).read_bytes()),
        random.Random(1).randbytes(5000),
        b"\xff\xfe" + random.Random(1).randbytes(5000),
        b"\0" * 100,
        b"//" + b" \0" * 6 + b"\0\n" + b"steal(secrets);\n" * 9,
    ],
    ids=["program", "gzip", "noise", "marked noise", "zeros", "source with NULs"],
)
def test_binary_data_is_not_text(raw):
    assert decode(raw) is None


async def test_a_bare_chat_does_not_load_the_detector(environment, tmp_path):
    settings = tmp_path / "settings.env"
    settings.write_bytes(b"LOCALE=fr\n")
    profiled = environment | {"PYTHONPROFILEIMPORTTIME": "1", "CONFER_ENV_FILE": str(settings)}
    empty = tmp_path / "empty"
    empty.mkdir()

    done = await run_command(profiled, "ask", "Why?", stdin=b"", cwd=empty)

    assert done.code == 0
    assert "foundation.decoding" in done.err
    assert not [line for line in done.err.splitlines() if line.endswith(" charset_normalizer")]
