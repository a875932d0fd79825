"""From a model's edits to a diff, judged by what real git makes of it."""

import codecs

import pytest

from tests.checks.projects import apply, edit, scripted, write
from tests.support.programs import posix_only

pytestmark = pytest.mark.quick

TOKEN = "ghp_" + "a1B2" * 9

JAPANESE = """# この関数は注文の合計金額を計算して、結果を呼び出し元に返します。
# 割引がある場合は、税金を加える前に適用されます。
# 金額が負になることはありません。"""


@pytest.fixture
def implement(repo, environment, confer, endpoint):
    scripted(repo, environment)

    async def attempt(answer):
        endpoint.say(answer)
        return await confer("implement", prompt="Go", path=str(repo), rounds=1, auto_context=False)

    return attempt


async def test_every_kind_of_file_keeps_its_form(repo, implement):
    forms = {
        "crlf.txt": lambda text: text.replace("\n", "\r\n").encode(),
        "cr.txt": lambda text: text.replace("\n", "\r").encode(),
        "mixed.txt": lambda text: text.replace("café\n", "café\r\n").encode(),
        "bom.txt": lambda text: text.encode("utf-8-sig"),
        "open-ended.txt": lambda text: text.rstrip("\n").encode(),
        "western.txt": lambda text: text.encode("cp1252"),
        "wide.txt": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
        "japanese.py": lambda text: text.replace("café", JAPANESE).encode("shift_jis"),
        'a "name" with späces.txt': lambda text: text.replace("café", "form\ffeed\u2028").encode(),
    }
    middle = "café\n" + "filler\n" * 300
    for name, form in forms.items():
        repo.write(name, form(f"first\n{middle}last\n"))
    long = "§" + "x" * 300
    reply = await implement("".join(edit(n, "first", "1st") + edit(n, "last", f"last\n{long}") for n in forms))
    apply(repo, reply)
    for name, form in forms.items():
        assert (repo.path / name).read_bytes() == form(f"1st\n{middle}last\n{long}\n"), name


@posix_only
async def test_files_are_created_and_deleted_and_modes_are_kept(repo, implement):
    for name, content in {"gone.sh": "x\n", "empty.txt": "", "old.txt": b"caf\xe9\n", "run.sh": "one  \n"}.items():
        repo.write(name, content)
    (repo.path / "run.sh").chmod(0o755)
    deletions = "".join(f'<delete path="{name}"/>\n' for name in ("gone.sh", "empty.txt", "old.txt"))
    creations = write("pkg/__init__.py", "") + write("pkg/a.py", "```python\nx = '</old>'\n```\n")
    apply(repo, await implement(deletions + creations + edit(repo.path / "run.sh", "one", "two")))
    files = {file.name: file.read_bytes() for file in (*repo.path.glob("[!.s]*.*"), *repo.path.glob("pkg/*"))}
    assert files == {"run.sh": b"two\n", "__init__.py": b"", "a.py": b"x = '</old>'\n"}
    assert (repo.path / "run.sh").stat().st_mode & 0o100


@pytest.mark.parametrize(
    ("answer", "expected", "as_text"),
    [
        (edit("conf.py", "c = 3", "c = 4"), f"key = '{TOKEN}'\nb = 2\nc = 4\n", True),
        (write("conf.py", "key = '[REDACTED]'\nb = 5\nc = 3\n"), f"key = '{TOKEN}'\nb = 5\nc = 3\n", False),
        (edit("conf.py", "key = '[REDACTED]'", "key = load()"), "key = load()\nb = 2\nc = 3\n", False),
    ],
)
async def test_a_secret_is_neither_overwritten_nor_shown(repo, implement, answer, expected, as_text):
    repo.write("conf.py", f"key = '{TOKEN}'\nb = 2\nc = 3\n")
    reply = await implement(answer)
    assert TOKEN not in str(reply) and ("GIT binary patch" not in reply["patch"]) is as_text
    apply(repo, reply)
    assert (repo.path / "conf.py").read_text(encoding="utf-8") == expected


REFUSED = {
    write("../beside.txt", "x\n"): "outside the project",
    write("leaves/beside.txt", "x\n"): "outside the project",
    write(".git/hooks/pre-commit", "x\n"): "git's own data",
    write(".confer.toml", ""): "decides which commands run",
    write(".env", "A=1\n"): "credential file",
    write("build/a.txt", "x\n"): "git ignores it",
    write("a.txt/under", "x\n"): "under a file",
    write("new", "x\n") + write("new/under", "x\n"): "under a file",
    write("tab\tname", "x\n"): "not a file's path",
    edit("absent.txt", "a", "b"): "no such file",
    edit("a.txt", "same", "b"): "matches 2 places",
    edit("a.txt", "other", "b"): "is not in the file",
    edit("a.txt", "", "b"): "is empty",
    '<edit path="a.txt">\nsame\n</edit>': "pairs of <old> and <new>",
    '<write path="b.txt">\nhalf': "never closed",
    edit("conf.py", "key =", "api_key ="): "stands for a secret",
    write("moved.py", "key = '[REDACTED]'\n"): "stands for a secret",
    edit("pem.py", "\n-----END", "-----END").replace("<old>\n", "<old>\n\n"): "part of a secret",
    edit("western.txt", "café", "日本"): "lacks '日'",
    write("image.bin", "x\n"): "binary file",
    edit("damaged.txt", "end", "x"): "not valid in its encoding",
}


async def test_edits_that_cannot_be_made_safely_are_refused_whole(repo, implement, tmp_path):
    repo.write(".gitignore", "build/\n")
    repo.write("a.txt", "same\nsame\n")
    repo.write("conf.py", f"key = '{TOKEN}'\n")
    repo.write(
        "pem.py", '"""\n-----BEGIN PRIVATE KEY-----\n' + f"{'A' * 64}\n" * 3 + '-----END PRIVATE KEY-----\n"""\n'
    )
    repo.write("western.txt", "un café noir, et une crème brûlée\n".encode("cp1252"))
    repo.write("image.bin", b"\0\1\2\3" * 9)
    repo.write("damaged.txt", b"before the crash\n\0\0\0\0restarted\nend\n")
    (repo.path / "leaves").symlink_to(tmp_path)
    for answer, reason in REFUSED.items():
        reply = await implement(write("fine.txt", "x\n") + answer)
        assert ("patch" in reply, reply["verdict"]) == (False, "failed"), answer
        assert reason in reply["content"], answer
    assert not (tmp_path / "beside.txt").exists()


async def test_a_file_with_masked_settings_can_be_edited(repo, implement):
    original = "db:\r\n  password: sunshine\r\n  secret: |\r\n    Tr0ub4dor3xQ9\r\n    Pr0d-Sq1\r\n  port: 1\r\n"
    repo.write("app.yml", original.encode())
    shown = "db:\n  password: [REDACTED]\n  secret: |\n    [REDACTED]\n    [REDACTED]\n  port: 2\n"
    reply = await implement(write("app.yml", shown))
    assert "sunshine" not in str(reply) and "Pr0d-Sq1" not in str(reply)
    apply(repo, reply)
    assert (repo.path / "app.yml").read_bytes() == original.replace("port: 1", "port: 2").encode()
