"""Secrets inside text stay home, and ordinary text arrives as written."""

import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foundation.redaction import MASK, redact
from tests.support.secrets import ORDINARY, PLANTED, SLOT, VALUES

pytestmark = [pytest.mark.anyio, pytest.mark.quick]

COMPOSE = "services:\n  db:\n    # password authentication\n    environment:\n      POSTGRES_PASSWORD: Tr0ub4dor3xQ9\n"


@pytest.mark.parametrize(("name", "form"), PLANTED)
def test_exactly_the_secret_is_masked_in_its_file_and_when_pasted(name, form):
    masked = form.replace(SLOT, MASK)
    for known_as in (name, ""):
        assert [redact(form.replace(SLOT, value), name=known_as) for value in VALUES] == [(masked, 1)] * len(VALUES)
        assert redact(masked, name=known_as) == (masked, 0)


@pytest.mark.parametrize(("name", "text"), ORDINARY)
def test_ordinary_text_is_left_as_written(name, text):
    assert redact(text, name=name) == (text, 0)


@pytest.mark.parametrize(
    ("name", "form", "secret"),
    [
        ("a.properties", "spring.datasource.password=§\n", "Xk7!pQ2#vL9$"),
        ("a.yml", "password: §\n", "sunshine"),
        ("a.yml", "password: §\n", "correct horse battery staple"),
        ("a.yml", "password: §\n", "482913"),
        ("a.yml", "password: §\n", "pa$$w0rd"),
        ("a.ini", "password = §\n", "Grüße2024!"),
        ("a.py", "password = '§'\n", "x9"),
        ("a.py", 'password = "§"\n', "$ecr3tPass"),
        ("a.py", 'password = "§"\n', 'it\\"s-m1ne'),
        ("a.py", "SECRET_KEY = '§'\n", "django-insecure-k#2$(ab)9%(x=w^7z!e0@r+5m&u_8c*l1$q-t4(hy6n3"),
        ("a.py", "token = '§'\n", "Zm9v8YmFy" * 2000),
        ("tests/test_a.py", "password = '§'\n", "Tr0ub4dor3xQ9"),
        ("/home/ana/test/languages/go/a.go", 'password := "§"\n', "sunshine"),
        ("a.yml", "password: §\n", "john.doe1985"),
        ("a.yml", "password: §\n", "100%safe%9"),
        ("a.properties", "password=§\n", "two #words9"),
        ("a.properties", "url=jdbc:sqlserver://db;user=a;password=§;\n", "{a;b9X}"),
        ("a.py", "PASSWORD = §\n", "48291375"),
        ("", "  POSTGRES_PASSWORD: §\n", "correct horse battery staple"),
        ("", "DB_PASSWORD=§\n", "sunshine"),
        ("a.yml", "+data:\n+  login: §\n", base64.b64encode(b"a hunk has no kind").decode()),
    ],
    ids=lambda value: value[:20],
)
def test_a_secret_of_any_length_or_spelling_is_masked_whole(name, form, secret):
    assert redact(form.replace(SLOT, secret), name=name) == (form.replace(SLOT, MASK), 1)


@pytest.mark.parametrize("form", ["pin: §\n", 'SIM_PIN="§"\n', '{"pin_code": §}\n'])
def test_a_pin_is_masked(form):
    assert redact(form.replace(SLOT, "482913"))[0] == form.replace(SLOT, "[REDACTED]")


def test_a_value_without_quotes_is_a_literal_in_yaml_and_a_variable_in_python():
    assert redact("password: supplied\n", name="a.yaml")[0] == f"password: {MASK}\n"
    assert redact("password: supplied\n", name="a.py")[0] == "password: supplied\n"


PIECES = [
    *("password", "token", "api_key", "name: ", "value: ", "kind: Secret", "data:", "Bearer ", "://a:", "@", "--", "|"),
    *("=", ": ", " ", "  ", "\n", "\r\n", '"', "'", ";", "<", ">", "</", "${", "}", "é", *VALUES[:4]),
]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), st.sampled_from(["", "a.yml", "a.py", "a.sh"]))
def test_masking_keeps_the_line_ends_and_is_done_after_once(text, name):
    masked, _ = redact(text, name=name)
    assert (masked.count("\n"), masked.count("\r\n")) == (text.count("\n"), text.count("\r\n"))
    assert redact(masked, name=name) == (masked, 0)


async def test_no_planted_secret_reaches_the_model(confer, endpoint, repo):
    files = [
        repo.write(f"{number}/{name}", form.replace(SLOT, VALUES[1])) for number, (name, form) in enumerate(PLANTED)
    ]

    reply = await confer("chat", prompt=COMPOSE, files=files, auto_context=False)

    assert reply["files"]["sent"] == len(PLANTED)
    assert VALUES[0] not in endpoint.last.text
    assert VALUES[1] not in endpoint.last.text


async def test_a_file_that_debug_finds_by_itself_is_masked(command, endpoint, repo):
    repo.write("docker-compose.yml", COMPOSE)
    repo.commit()

    await command("debug", "password authentication failed", cwd=repo.path)

    assert f"POSTGRES_PASSWORD: {MASK}" in endpoint.last.text
    assert "Tr0ub4dor3xQ9" not in endpoint.last.text


@pytest.mark.parametrize("word", ["password", "postgres", "secret", "changeme", "database", "db_password", "12345678"])
async def test_a_plain_word_in_the_environment_does_not_alter_code(connect, endpoint, repo, word):
    source = f"ok = user.{word} == {word}\nlog('Xk7pQ2v', 'horse-battery-staple', created_at)\n"
    variables = {"PGPASSWORD": word, "DB_PASS": "Xk7pQ2v", "SIGNING_KEY": "horse-battery-staple"}
    async with connect(SORT_KEY="created_at", **variables) as confer:
        await confer("chat", prompt="?", files=[repo.write("a.py", source)])

    assert f"ok = user.{word} == {word}" in endpoint.last.text
    assert f"log('{MASK}', '{MASK}', created_at)" in endpoint.last.text
