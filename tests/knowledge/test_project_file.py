"""`.confer.toml`, as people save it."""

import hashlib

import pytest

from foundation.errors import ConfigError
from workspace.file_access import FileAccess
from workspace.project_file import read_project_file

pytestmark = pytest.mark.quick

GOOD = '[design]\nglobs = [\'.\\docs\\*.md\']\n\n[knowledge]\nscope = "shop:api"\n\n[check]\ntest = "pytest" # café\n'


def read(folder, content):
    (folder / ".confer.toml").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_project_file(folder, FileAccess(folder))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_any_editors_file_is_read(tmp_path, encoding):
    raw = GOOD.replace("\n", "\r\n").encode(encoding)
    file = read(tmp_path, raw)
    assert (file.design_globs, file.knowledge_scope, file.check) == (("docs/*.md",), "shop:api", {"test": "pytest"})
    assert file.sha256 == hashlib.sha256(raw).hexdigest()


def test_a_command_may_hold_the_short_password_of_a_test_database(tmp_path):
    assert read(tmp_path, '[check]\ntest = "PGPASSWORD=ci4db pytest"').check == {"test": "PGPASSWORD=ci4db pytest"}


def test_no_file_is_an_empty_one_without_a_hash(tmp_path):
    file = read_project_file(tmp_path, FileAccess(tmp_path))
    assert (file.sha256, file.design_globs, file.check) == (None, None, {})


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("[design]\nglobs = [", "line 2"),
        ("\n[knowledge]\nscope = \u201ca:b\u201d", "line 3.*straight quotes"),
        ('[design]\nglobs = ["docs\\guides"]', "line 2.*single quotes"),
        ('[knowledge]\nscop = "a:b"', "line 2.*Did you mean knowledge.scope"),
        ('[knowledge]\nscope = "shop"', "line 2.*namespace:scope"),
        ('design = "docs"', "line 1.*must be a table"),
        ("check = 1", "line 1.*check must be a table"),
        ("\n[desing]", "line 2.*Did you mean design.globs"),
        ("[knowledge]\nscope = 1", "line 2.*namespace:scope"),
        (f"[design]\nglobs = {['a'] * 101}", "line 2.*at most 100"),
        ("[design]\nglobs = [1]", "line 2.*patterns"),
        ('[design]\nglobs = "!"', "line 2.*not a glob"),
        *((f"[design]\nglobs = ['{glob}']", "leaves the project") for glob in ("../a", "a/../..", "/a", "~", "C:\\a")),
        ('OPENAI_API_KEY = "hunter2"', "line 1.*key or URL"),
        ('[check]\n\ntest = ["run", "https://hunter2.invalid"]', "line 3.*key or URL"),
        (f'[check]\ntest = "run ghp_{"hunter2" * 6}"', "line 2.*key or URL"),
        (b"\x00\x01\x02\x03\xff", "not a text file"),
        pytest.param("#" * 2_000_000, "Cannot read", id="huge"),
    ],
)
def test_a_fault_names_the_file_and_line_but_no_secret(tmp_path, content, complaint):
    with pytest.raises(ConfigError, match=complaint) as raised:
        read(tmp_path, content)
    assert ".confer.toml" in str(raised.value)
    assert "hunter2" not in str(raised.value)
