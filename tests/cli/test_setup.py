import codecs
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cli.env_file import store_variables
from conf.files import read_config_json, read_env_file
from foundation.errors import ConfigError

KEY = "sk-secret-0123456789abcdef"


async def test_a_piped_key_is_stored_for_its_owner_alone(cli, env_file):
    done = await cli("setup", "OPENAI_API_KEY", "LOCALE=fr-FR", stdin=f' "{KEY}"\r\n')
    assert read_env_file(env_file) == {"OPENAI_API_KEY": KEY, "LOCALE": "fr-FR"}
    assert sys.platform == "win32" or env_file.stat().st_mode & 0o777 == 0o600
    assert "Stored OPENAI_API_KEY, LOCALE" in done.out
    assert KEY not in done.out + done.err


async def test_other_lines_stay_and_an_invalid_value_can_be_repaired(cli, env_file):
    env_file.parent.mkdir(parents=True)
    env_file.write_bytes(b"# mine\n\nexport CONFER_DEPTH=x\nXAI_API_KEY=old\nCONFER_DEPTH=y\nLOCALE = 'de' # why")
    env_file.chmod(0o644)
    done = await cli("setup", "-", "--unset", "XAI_API_KEY", "--json", stdin=f"CONFER_DEPTH=0\nGEMINI_API_KEY={KEY}")
    stored = f"# mine\n\nCONFER_DEPTH=0\nCONFER_DEPTH=0\nLOCALE = 'de' # why\nGEMINI_API_KEY={KEY}\n"
    assert env_file.read_text("utf-8") == stored
    assert sys.platform == "win32" or env_file.stat().st_mode & 0o777 == 0o600
    assert (done.json["stored"], done.json["removed"]) == (["CONFER_DEPTH", "GEMINI_API_KEY"], ["XAI_API_KEY"])


async def test_from_env_takes_the_providers_variables_only(cli, env_file, environment):
    await cli("setup", "--from-env", XAI_API_KEY=KEY, GITHUB_TOKEN="not-ours", CUSTOM_MODELS_CONFIG_PATH=None)
    assert read_env_file(env_file) == {"XAI_API_KEY": KEY, "CUSTOM_API_URL": environment["CUSTOM_API_URL"]}


async def test_a_value_without_effect_is_pointed_out(cli):
    done = await cli("setup", "DEFAULT_MODEL=beta", f"OPEN_AI_API_KEY={KEY}")
    assert "DEFAULT_MODEL is also set in the environment" in done.err
    assert "Did you mean OPENAI_API_KEY?" in done.err


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([KEY], "not a variable's name"),
        (["CONFER_RETRIES=many"], "CONFER_RETRIES"),
        ([f"OPENAI_API_KEY=Bearer {KEY}"], "Copy it again"),
        (["OPENAI_API_KEY"], "empty"),
        (["CUSTOM_API_URL=localhost:1"], "http://"),
        ([], "nothing to store"),
    ],
)
async def test_bad_input_stores_nothing_and_shows_no_key(cli, env_file, arguments, said):
    done = await cli("setup", *arguments)
    assert done.code == 2
    assert said in done.err
    assert KEY not in done.err
    assert not env_file.exists()


async def test_the_menu_never_echoes_a_key(terminal, env_file, home):
    (home / ".cursor").mkdir()
    async with terminal("setup") as screen:
        await screen.answer("Number, or Enter", "99")
        await screen.answer(r"Choose from 1[\s\S]*Number", "openai")
        await screen.answer(r"OPENAI_API_KEY \(not shown", KEY)
        await screen.answer("Another number", "")
        assert await screen.exit_code() == 0
    assert read_env_file(env_file) == {"OPENAI_API_KEY": KEY}
    assert KEY not in screen.raw
    assert "confer install cursor" in screen.text


@given(value=st.text("aC:'\"\\#$ ={}né", min_size=1, max_size=12).filter(lambda value: value == value.strip()))
def test_any_value_reads_back_as_it_was_stored(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "any.env"
    store_variables(path, {"A": value, "B": "'"})
    assert read_env_file(path) == {"A": value, "B": "'"}


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + b"A=one\r\nB=C:\\new\\tools\r\n",
        "A=one\r\nB=C:\\new\\tools".encode("utf-16"),
        b'export A="one"\rexport B="C:\\new\\tools"\r',
        b"  A = 'one'  # why\n\n\tB\t=\tC:\\new\\tools \n",
        "A=\u201cone\u201d\n\ufeffB=\xa0C:\\new\\tools\u200b".encode(),
    ],
)
def test_a_settings_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "env").write_bytes(saved)
    assert read_env_file(tmp_path / "env") == {"A": "one", "B": "C:\\new\\tools"}


def test_a_comment_after_an_empty_value_is_no_value(tmp_path):
    (tmp_path / "env").write_bytes(b"A= # paste it here\nB='# kept'")
    assert read_env_file(tmp_path / "env") == {"A": "", "B": "# kept"}


@pytest.mark.parametrize("line", [f"B: {KEY}", KEY, f'B="{KEY}', f"$env:B={KEY}", f"set B={KEY}"])
def test_a_line_that_is_not_understood_is_named_and_not_shown(tmp_path, line):
    (tmp_path / "env").write_bytes(f"A=1\n\n{line}\n".encode())
    with pytest.raises(ConfigError, match="env, line 3") as raised:
        read_env_file(tmp_path / "env")
    assert KEY not in str(raised.value)


def test_a_catalogue_may_have_comments_and_trailing_commas(tmp_path):
    (tmp_path / "models.json").write_bytes(b'{"a": ["//, ]", /* x */ 2,], // y\n}')
    assert read_config_json(tmp_path / "models.json") == {"a": ["//, ]", 2]}


async def test_a_proxy_is_taken_as_shells_spell_it_and_a_certificate_by_its_whole_path(cli, env_file, tmp_path):
    given = ("setup", "https_proxy=http://127.0.0.1:9", "SSL_CERT_FILE=ca.pem")
    refused = await cli(*given)
    assert refused.code == 2 and "SSL_CERT_FILE" in refused.err and not env_file.exists()
    (tmp_path / "ca.pem").touch()
    await cli(*given)
    assert read_env_file(env_file) == {"https_proxy": "http://127.0.0.1:9", "SSL_CERT_FILE": str(tmp_path / "ca.pem")}
