"""How many planted secrets are sent, and how many files of real repositories are altered.

    python -m benchmarks.redaction FOLDER... [--show] [--credentials FILE]

An altered file counts as wrongly altered unless FILE lists it, one path a line, as holding nothing masked but
credentials. --show prints what was masked, to judge it by. The exit code is 1 if a target is missed.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from conf.limits import MIB
from foundation.decoding import decode
from foundation.redaction import find_secrets, redact
from tests.support.secrets import PLANTED, SLOT, VALUES
from workspace.file_access import is_credential_path

MOST_WRONG = 0.002
MOST_GROWTH = 15  # in time, for ten times the hostile input
HOSTILE = (
    *("password=", 'password="', "password: |\n", "password:\n ", "token ", "<password>", "key", "a://a:", "curl -s "),
    *("mysql ", "password=${", 'passwords=["', 'secret=\\"', "kind: Secret\ndata: {", "data:\n ", "bearer ", "sk-"),
    *("-----BEGIN PRIVATE KEY-----", "password=a1 ", "@tcp(", "'password', ", "password: | "),
    *(
        "into a (password) values (",
        "into a (password) values ('a1'),",
        "into a (password) values ('",
        '"a1"==password ',
    ),
)


def secrets_sent() -> list[str]:
    """The planted secrets that survive, in their file or pasted without its name."""
    sent = []
    for name, form in PLANTED:
        for value in VALUES:
            text = form.replace(SLOT, value)
            sent += [f"{given or 'pasted'}: {text!r}" for given in (name, "") if value in redact(text, name=given)[0]]
    return sent


def texts(folder: Path) -> Iterator[tuple[str, str]]:
    """The text files that Confer would send, by their paths from the folder's parent."""
    for file in sorted(folder.rglob("*")):
        name = file.relative_to(folder.parent).as_posix()
        if ".git" in file.parts or is_credential_path(name) or not file.is_file() or file.stat().st_size > MIB:
            continue
        decoded = decode(file.read_bytes())
        text = decoded.text if decoded else None
        if text:
            yield name, text


def measure(folder: Path, credentials: set[str], show: bool) -> tuple[int, int, int]:
    """Print a folder's row, and return its numbers of files, of altered ones, and of wrongly altered ones."""
    files = size = 0
    seconds = 0.0
    altered = set()
    for name, text in texts(folder):
        started = time.process_time()
        spans = find_secrets(text, name=name)
        seconds += time.process_time() - started
        files += 1
        size += len(text)
        if spans:
            altered.add(name)
        for start, end in spans if show and name not in credentials else ():
            lead = text[max(0, start - 50) : start].rpartition("\n")[2].lstrip()
            print(f"    {name}: {lead}«{text[start:end][:60]!r}»")
    wrong = len(altered - credentials)
    print(f"{folder.name:44}{files:8,}{len(altered):9,}{wrong:9,}{size / 1e6 / max(seconds, 1e-9):8.1f}")
    return files, len(altered), wrong


def seconds_for(text: str) -> float:
    """The processor time that masking takes, as configuration and as a prompt."""
    started = time.process_time()
    redact(text, name="a.yaml")
    redact(text)
    return (time.process_time() - started) / 2


def hostile_growth() -> float:
    """The most that ten times a hostile input multiplies the time by."""
    timed = []
    for piece in HOSTILE:
        small = piece * (20_000 // len(piece))
        timed.append((seconds_for(small), seconds_for(small * 10), piece))
    _, slowest, piece = max(timed, key=lambda each: each[1])
    growth = max(large / max(small, 0.005) for small, large, _ in timed)
    print(f"Hostile input: ten times as much takes at most {growth:.1f} times as long.", end=" ")
    print(f"The slowest, {piece!r} repeated, takes {slowest * 5:.1f} s a megabyte.")
    return growth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument("--credentials", type=Path, metavar="FILE")
    parser.add_argument("--show", action="store_true")
    options = parser.parse_args()
    for folder in options.folders:
        if not folder.is_dir():
            parser.error(f"{folder} is not a folder. Name the checkouts to measure.")
    credentials = set(options.credentials.read_text("utf-8").splitlines()) if options.credentials else set()

    sent = secrets_sent()
    print(f"Planted secrets sent: {len(sent)} of {2 * len(PLANTED) * len(VALUES):,}", *sent, sep="\n    ")
    print(f"{'':44}{'files':>8}{'altered':>9}{'wrongly':>9}{'MB/s':>8}")
    rows = [measure(folder.resolve(), credentials, options.show) for folder in options.folders]
    files, altered, wrong = map(sum, zip(*rows, strict=True))
    if not files:
        parser.error("those folders hold no text files")
    print(f"Of {files:,} files, {altered / files:.2%} are altered, and {wrong / files:.2%} wrongly.")
    growth = hostile_growth()
    sys.exit(bool(sent) or wrong / files >= MOST_WRONG or growth > MOST_GROWTH)


if __name__ == "__main__":
    main()
