"""Which files reach the model, and in what form."""

import base64
import io
import os
import re
import tarfile

import pytest
from PIL import Image

from conf import limits

TEXT = "# Grüße, café\nnaïve = 1\n"
TOKEN = "ghp_" + "a1B2" * 9


def reasons(reply):
    return {os.path.basename(item["path"]): item["reason"] for item in reply["files"].get("omitted", [])}  # noqa: PTH119


async def test_a_folder_gives_every_text_file_that_git_would_list(confer, endpoint, repo):
    repo.write(".gitignore", "\ufeff*.log\r\nbuild/\r\n!keep.log\r\n")
    repo.write("src/.gitignore", "local.py\n")
    for name in ("src/a.zig", "src/Makefile", "src/keep.log", "src/deep/b.py"):
        repo.write(name, "wanted\n")
    for name in ("src/x.log", "src/build/c.py", "src/deep/local.py", "src/node_modules/d.js", "src/env/pyvenv.cfg"):
        repo.write(name, "ignored\n")

    reply = await confer("chat", prompt="?", files=[f"{repo}/src"])

    assert (endpoint.last.question.count("1| wanted"), reply["files"]) == (4, {"sent": 5})
    assert "1| ignored" not in endpoint.last.text


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("*.py", ["a.py"]),
        ("**/*.py", ["a.py", "[id]/c.py", "sub/b.py"]),
        ("*/b.*", ["sub/b.py"]),
        ("[id]/c.py", ["[id]/c.py"]),
        ("[id]/*.py", ["[id]/c.py"]),
    ],
)
async def test_globs_and_relative_paths_start_in_the_project(confer, repo, name, expected):
    for file in ("a.py", "sub/b.py", "[id]/c.py", "notes.md"):
        repo.write(file, "x\n")

    reply = await confer("chat", prompt="?", path=str(repo), files=name, dry_run=True, auto_context=False)

    assert reply["would_send"] == [f"{repo}/{file}" for file in expected]


async def test_a_range_keeps_its_true_line_numbers(confer, endpoint, repo):
    file = repo.write("a.py", "".join(f"line\f{n}\n" for n in range(1, 101)))

    reply = await confer("chat", prompt="?", files=[f"{file}:10-11", f"{file}:500-600"])

    assert 'lines="10-11">\n10| line\f10\n11| line\f11\n</file>' in endpoint.last.question
    assert list(reasons(reply).values()) == ["no such lines: the file has 100"]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
async def test_a_file_reads_the_same_however_it_was_saved(confer, endpoint, repo, encoding, ending):
    await confer("chat", prompt="?", files=[repo.write("a.py", TEXT.replace("\n", ending).encode(encoding))])

    assert ">\n1| # Grüße, café\n2| naïve = 1\n</file>" in endpoint.last.question


@pytest.mark.parametrize(
    ("encoding", "comment"),
    [
        ("shift_jis", "この関数は注文の合計金額を計算して、結果を呼び出し元に返します"),
        ("cp1251", "Эта функция вычисляет общую сумму заказа и возвращает результат"),
        ("gbk", "这个函数计算订单的总金额，并且把结果返回给调用者"),  # noqa: RUF001
    ],
)
async def test_other_scripts_in_legacy_encodings_are_recognised(confer, endpoint, repo, encoding, comment):
    await confer("chat", prompt="?", files=[repo.write("a.c", f"// {comment}\nint x;\n".encode(encoding))])

    assert comment in endpoint.last.question


async def test_whatever_is_left_out_is_reported(confer, endpoint, repo):
    secret = repo.write(".env", "HIDDEN=1\n")
    repo.write("deploy", "-----BEGIN OPENSSH PRIVATE KEY-----\nHIDDEN\n")
    repo.write("a.bin", b"\x7fELF\0\0HIDDEN")
    repo.write(".env.example", "NAME=\n")
    (repo.path / "innocent.txt").symlink_to(secret)
    os.mkfifo(repo.path / "pipe")
    with (repo.path / "huge.log").open("wb") as huge:
        huge.truncate(limits.FILE_BYTES + 1)

    reply = await confer("chat", prompt="?", files=[str(repo), f"{repo}/gone.py", f"{repo}/.git/config"])

    assert {name: reason.split(",")[0].split(";")[0] for name, reason in reasons(reply).items()} == {
        ".env": "credential file",
        "innocent.txt": "credential file",
        "deploy": "credential file",
        "a.bin": "binary file",
        "pipe": "not a regular file",
        "huge.log": "larger than 10 MiB",
        "gone.py": "not found",
        "config": "git's own data",
    }
    assert (reply["files"]["sent"], "HIDDEN" in endpoint.last.text) == (1, False)


async def test_no_readable_file_is_an_error_before_any_spend(confer, endpoint, repo):
    reply = await confer.error("chat", prompt="?", files=[f"{repo}/gone.py", "/etc/no-such-file"])

    assert "gone.py (not found)" in reply["content"]
    assert "no-such-file (system file)" in reply["content"]
    assert endpoint.requests == []


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ('token = "%s"', TOKEN),
        ("key: %s", "sk-proj-" + "Ab1" * 12),
        ("id=%s", "AKIA" + "A1" * 8),
        ('DB = "postgres://app:%s@db/prod"', "hunter2pass"),
        ('client_secret: str = "%s"', "9f8e7d6c5b4a39281706f5e4d3c2b1a0"),
        ('{"Authorization": "Bearer %s"}', "x7Kq2mZp9Lw4Rt6Yv8Bn3Jd5"),
        ('KEY = """-----BEGIN RSA PRIVATE KEY-----\n%s\n-----END RSA PRIVATE KEY-----"""', "MIIEow" * 10),
        ('DB = "postgres://app:%s@db/prod"', "p@ss@w0rd"),
        ('DB_PASSWORD = "%s"', "hunter2!x"),
        ('private_key = "%s"', "0x" + "4c0883a6" * 8),
        ("Authorization: Basic %s", "dXNlcjpwYXNzd29yZDEyMzQ1Njc4"),
        ('hook = "https://hooks.slack.com/services/%s"', "T0001/B0002/" + "Xy7" * 8),
        ("odd = '%s'", "the-configured-key"),
    ],
)
async def test_secrets_in_source_and_prompt_are_redacted_and_reported(connect, endpoint, repo, line, secret):
    source = f"import os\n{line % secret}\nlast = 1\n"
    async with connect(CUSTOM_API_KEY="the-configured-key") as confer:
        reply = await confer("chat", prompt=f"Is {TOKEN} safe?", files=[repo.write("a.py", source)])

    assert secret not in endpoint.last.text
    assert TOKEN not in endpoint.last.text
    assert f"{source.count(chr(10))}| last = 1" in endpoint.last.text
    assert f"1 in {repo}/a.py, 1 in the prompt" in reply["warnings"][0]


async def test_ordinary_code_is_not_mistaken_for_secrets(confer, repo):
    source = (
        "token = self.tokenizer_for_version_2.encode(text)\nsecret = load_secret_from_vault_v2\n"
        "password = MIN_PASSWORD_LENGTH_FOR_V2\nurl = f'redis://user:{password}@host'\n"
        "tokenizer = 'sentence-transformers/all-MiniLM-L6-v2'\ntoken_url = 'auth/v2/oauth2/access_token'\n"
        "password = '${DB_PASSWORD_2}'\npassword_algorithm = 'pbkdf2_sha256'\n"
        "if line == '-----BEGIN RSA PRIVATE KEY-----':\n    body = collect_until(lines, end_of_the_key)\n"
        "end = '-----END RSA PRIVATE KEY-----'\n"
        "name = 'task-queue-for-the-nightly-jobs-2'\nTokenType = Base64UrlEncodedTokenType\n"
    )

    assert "warnings" not in await confer("chat", prompt="?", files=[repo.write("a.py", source)])


async def test_files_are_fitted_to_the_window_and_counted_exactly(confer, endpoint, repo):
    for number in range(60):
        repo.write(f"f{number:02}.txt", "some words\n" * 60)

    files = (await confer("chat", prompt="?", files=[str(repo)], model="tiny", auto_context=False))["files"]

    assert 0 < files["sent"] == endpoint.last.text.count("<file path=")
    assert files["sent"] + sum(item.get("count", 1) for item in files["omitted"]) == 60
    assert len(files["omitted"]) < 15


async def test_a_file_that_cannot_fit_is_an_error_with_a_remedy(confer, endpoint, repo):
    file = repo.write("a.txt", "word " * 20_000)

    reply = await confer.error("chat", prompt="?", files=[file], model="tiny", auto_context=False)

    assert ("path:10-80" in reply["content"], endpoint.requests) == (True, [])


async def test_a_member_with_a_small_window_is_named_and_starves_nobody(confer, endpoint, repo):
    files = [repo.write("small.txt", "hello"), repo.write("big.txt", "word " * 20_000)]

    reply = await confer("chat", prompt="?", files=files, models=["alpha", "tiny"], auto_context=False)

    assert {request.model: "word word" in request.text for request in endpoint.requests} == {
        "alpha": True,
        "tiny": False,
    }
    assert reply["warnings"] == [f"tiny has a smaller window, and did not get {files[1]}."]


def sent_image(request):
    url = next(part for part in request.body["messages"][1]["content"] if "image_url" in part)["image_url"]["url"]
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))


async def test_a_photo_is_turned_upright_scaled_and_stripped(confer, endpoint, tmp_path):
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "A camera"
    Image.new("RGB", (4000, 1000)).save(tmp_path / "photo.png", "JPEG", exif=exif)

    reply = await confer("chat", prompt="?", images=[str(tmp_path / "photo.png")])

    image = sent_image(endpoint.last)
    assert (image.format, image.size, dict(image.getexif())) == ("JPEG", (500, 2000), {})
    assert "Scaled down" in reply["warnings"][0]


async def test_bad_images_are_reported_and_a_text_model_gets_none(confer, endpoint, repo):
    encoded = io.BytesIO()
    Image.new("RGBA", (8, 8)).save(encoded, "WEBP")
    good, bad = f"data:image/webp;base64,{base64.b64encode(encoded.getvalue()).decode()}", repo.write("a.png", "text")

    reply = await confer("chat", prompt="?", images=[good, bad])
    assert (sent_image(endpoint.last).size, list(reasons(reply))) == ((8, 8), ["a.png"])

    assert "does not take images" in (await confer.error("chat", prompt="?", images=[good], model="beta"))["content"]
    await confer("chat", prompt="Go on", model="beta", continuation_id=reply["continuation_id"])
    assert "image_url" not in str(endpoint.last.body)


async def test_a_log_with_a_hole_is_text_but_an_archive_of_text_is_not(confer, endpoint, repo):
    lines = "INFO started\nERROR für Jürgen\nINFO restarted\n".encode()
    (repo.path / "rotated.log").write_bytes(b"\0" * 20_000 + lines)
    (repo.path / "crashed.log").write_bytes(lines + b"\0" * 7 + lines)
    with tarfile.open(repo.path / "logs.tar", "w") as archive:
        archive.add(repo.path / "crashed.log", "crashed.log")

    reply = await confer("chat", prompt="?", files=[str(repo)])

    assert reply["files"] == {"sent": 2, "omitted": [{"path": f"{repo}/logs.tar", "reason": "binary file"}]}
    assert "4| INFO started" in endpoint.last.text and "\0" not in endpoint.last.text


async def test_ranges_that_overlap_send_each_line_once(confer, endpoint, repo):
    file = repo.write("a.log", "".join(f"event {n}.\n" for n in range(1, 200)))

    await confer("chat", prompt="?", files=[f"{file}:{lines}" for lines in ("30-60", "10-40", "150-160", "35-36")])

    sent = [n for n in range(1, 200) for _ in range(endpoint.last.text.count(f"event {n}."))]
    assert sent == [*range(10, 61), *range(150, 161)]


async def test_a_replys_list_of_ranges_can_be_passed_back_and_arrives_in_order(confer, endpoint, repo):
    file = repo.write("a.py", "".join(f"line {n}\n" for n in range(1, 31)))

    await confer("chat", prompt="?", files=[f"{file}:22-23,7-8"])

    assert re.findall(r"\| line (\d+)", endpoint.last.question) == ["7", "8", "22", "23"]


async def test_of_a_folder_that_does_not_fit_the_source_goes_first(confer, endpoint, repo):
    for name in ("LICENSE", "docs/guide.md", "tests/test_a.py", "zoo/code.py"):
        repo.write(name, f"# {name}\n" + "x = 1\n" * 800)

    reply = await confer("chat", prompt="?", files=[str(repo)], model="tiny", auto_context=False)

    assert (reply["files"]["sent"], "# zoo/code.py" in endpoint.last.question) == (1, True)
    assert "did not fit the model's window: 3" in reply["warnings"][0]


async def test_a_slip_in_a_name_gets_the_nearest_file_but_never_a_secret_one(confer, repo):
    file = repo.write("_decoders.py", "x = 1\n")
    repo.write("server.pem", "secret\n")
    names = [file.replace("_d", "d"), f"{file}::Gzip", str(repo.path / "server.pen")]

    typo, symbol = (await confer.error("chat", prompt="?", files=names))["warnings"]

    assert typo.endswith("Did you mean _decoders.py?") and ":10-80" in symbol
