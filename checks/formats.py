"""Reading the reports of checks: JUnit XML, SARIF, LCOV and Cobertura, told apart by content.

The code under test wrote them, so none is trusted.
"""

import json
import os
import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NoReturn
from urllib.parse import unquote
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from checks.results import CaseResult, TestOutcome, Violation
from checks.sandbox import OUTPUT_BYTES, Sandbox
from foundation.text import well_formed
from workspace.diffs.masking import mask_text
from workspace.reading import UnreadableError
from workspace.roles import family_of, is_test_path

_TERMINAL_CODES = re.compile(r"(?:\x1b|#x1B)\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_LIBRARY_FRAME = re.compile(r"^[ \t]*at .*(?:node:|node_modules|<anonymous>\)$).*\n?", re.MULTILINE)
_PLACE = re.compile(r"((?:[A-Za-z]:)?[\w@./\\-]{1,300}\.\w{1,6}):(\d{1,7})")
_DETAIL_CHARS = 1500


@dataclass(frozen=True)
class ReportReader:
    """Reads the reports that one check's commands wrote. Its methods block.

    A language whose tools have formats of their own extends it.
    """

    sandbox: Sandbox
    secrets: tuple[str, ...]
    most_output: ClassVar[int] = OUTPUT_BYTES

    def text(self, raw: str, most: int = 300) -> str:
        """Make a report's text fit to show: masked, with relative paths, and cut.

        Masking comes before the cut, which could leave half a secret unrecognised.
        """
        text = mask_text(_TERMINAL_CODES.sub("", well_formed(raw)), self.secrets)[0]
        for top in (self.sandbox.tree.as_uri(), self.sandbox.tree.as_posix(), str(self.sandbox.tree)):
            text = text.replace(f"{top}/", "").replace(f"{top}\\", "")
        text = text.strip()
        return text if len(text) <= most else f"{text[: most // 3]}\n[...]\n{text[-most * 2 // 3 :]}"

    def path(self, spelled: str) -> str:
        """A path or file URL from a report, as a path from the project's top."""
        if spelled.startswith("file:"):
            spelled = re.sub(r"^file:(?://)?(?:/(?=[A-Za-z]:))?", "", unquote(spelled))
        whole = posixpath.normpath((self.sandbox.tree / self.sandbox.folder / spelled).as_posix())
        return self.text(whole, 1000)

    def in_package(self, path: str) -> str:
        """A path from the project's top, as one from where commands start."""
        return path.removeprefix(f"{self.sandbox.folder.as_posix()}/")

    def read_output(self, output: str, into: TestOutcome) -> str:
        """Add the results that a command printed, and return the rest of its output."""
        return output

    def what_to_install(self, output: str) -> str:
        """The remedy, if a command failed for want of a dependency."""
        return ""

    def read(self, raw: bytes, into: TestOutcome) -> None:
        """Add one report. Anything in another format is passed over. Raises UnreadableError."""
        opening = raw[:200].lstrip(b"\xef\xbb\xbf \t\r\n")
        try:
            if opening.startswith((b"{", b"[{")):
                self.read_json(json.loads(raw), into)
            elif opening.startswith((b"TN:", b"SF:")):
                self._lcov(raw.decode(errors="replace"), into)
            elif opening.startswith(b"<") and not opening.lower().startswith((b"<!doctype html", b"<html")):
                root = _parse_xml(raw)
                if root.tag in ("testsuites", "testsuite"):
                    into.formats.add("tests")
                    into.cases += map(self._case, root.iter("testcase"))
                elif root.tag == "coverage":
                    self._cobertura(root, into)
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
            raise UnreadableError(f"malformed: {self.text(str(error))}") from None

    def read_json(self, report: Any, into: TestOutcome) -> None:
        """Add a report in JSON, if it is SARIF."""
        for run in report.get("runs", ()) if isinstance(report, dict) else ():
            into.formats.add("sarif")
            for result in run.get("results") or ():
                if result.get("suppressions") or result.get("kind", "fail") != "fail":
                    continue
                place = (result.get("locations") or [{}])[0].get("physicalLocation", {})
                uri = place.get("artifactLocation", {}).get("uri", "")
                region = place.get("region", {})
                file = uri and self.path(uri if uri.startswith("file:") else unquote(uri))
                position = int(region.get("startLine", 0)), int(region.get("startColumn", 0))
                words = result.get("ruleId") or "", result.get("level", "warning"), result["message"].get("text", "")
                into.violations.append(Violation(file, *position, *map(self.text, words)))

    def _case(self, element: Element) -> CaseResult:
        group = element.get("classname", "")
        title = element.get("name", "")
        is_file = family_of(title) and f"/{group}".endswith(f"/{title}")  # Vitest's name for one that does not load
        name = self.text(group if is_file else "::".join(filter(None, (group, title))))
        faults = [child for child in element if child.tag in ("failure", "error")]
        if not faults:
            return CaseResult(name, "passed" if element.find("skipped") is None else "skipped")
        told = "\n".join((fault.text or "").strip() or fault.get("message", "") for fault in faults)
        return self.failure(name, told, element.get("file") or group)

    def failure(self, name: str, told: str, file: str) -> CaseResult:
        """A failed test, placed where its output first names a file of the project, or else in `file`."""
        detail = self.text(_LIBRARY_FRAME.sub("", self.text(told, 50 * _DETAIL_CHARS)), _DETAIL_CHARS)
        places = [(self.own_file(spelled), int(line)) for spelled, line in _PLACE.findall(detail)]
        declared = (self.own_file(file), 0)
        return CaseResult(name, "failed", *next((place for place in places if place[0]), declared), detail)

    def own_file(self, spelled: str) -> str:
        """The project's file that a traceback means, if it is one."""
        names = (self.path(spelled), posixpath.normpath(spelled))
        inside = (name for name in names if not Path(name).anchor and not name.startswith(".."))
        return next((name for name in inside if os.path.isfile(self.sandbox.scratch.tree / name)), "")  # noqa: PTH113

    def _lcov(self, text: str, into: TestOutcome) -> None:
        into.formats.add("coverage")
        lines: dict[int, bool] = {}
        for row in text.splitlines():
            kind, _, value = row.partition(":")
            if kind == "SF":
                lines = self.lines_of(value, into)
            elif kind == "DA":
                number, hits = value.split(",")[:2]
                lines[int(number)] = lines.get(int(number)) or float(hits) > 0

    def _cobertura(self, root: Element, into: TestOutcome) -> None:
        into.formats.add("coverage")
        sources = [*((source.text or "").strip() for source in root.iter("source")), ""][-20:]
        for unit in root.iter("class"):
            names = (posixpath.join(source, unit.get("filename", "")) for source in sources)
            lines = self.lines_of(next(filter(self.own_file, names), ""), into)
            for line in unit.iterfind("lines/line"):
                number = int(line.get("number", ""))
                lines[number] = lines.get(number) or float(line.get("hits", 0)) > 0

    def lines_of(self, spelled: str, into: TestOutcome) -> dict[int, bool]:
        """Where to record which lines of a file ran. Tests are left out, as they would flatter the figure."""
        file = self.own_file(spelled)
        return into.lines.setdefault(file, {}) if file and not is_test_path(file) else {}


def split_json_lines(output: str) -> tuple[list[dict[str, Any]], str]:
    """The lines of a command's output that are JSON objects, and the other lines."""
    objects = []
    others = []
    for line in output.split("\n"):
        with suppress(ValueError, RecursionError):
            if line.startswith("{"):
                objects.append(json.loads(line))
                continue
        others.append(line)
    return objects, "\n".join(others)


def _parse_xml(raw: bytes) -> Element:
    def refuse(*_: object) -> NoReturn:
        raise ValueError("it declares XML entities, which can exhaust memory")

    builder = TreeBuilder()
    parser = expat.ParserCreate()
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = parser.AttlistDeclHandler = refuse
    try:
        parser.Parse(raw, True)
    except expat.ExpatError as error:
        raise ValueError(str(error)) from None
    return builder.close()
