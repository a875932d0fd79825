"""Where a project's commands run: inside bubblewrap where it works, and always without the user's variables."""

import asyncio
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

from checks.scratch import Scratch
from conf.limits import MIB
from conf.settings import Settings
from foundation.processes import Finished, run_program

OUTPUT_BYTES: Final = 8 * MIB
_FILE_BLOCKS = 1024 * MIB // 512
_INSIDE = Path("/run/confer")
_PASSED = ("LANG", "LC_ALL", "TZ", "JAVA_HOME", "SYSTEMROOT", "COMSPEC", "PATHEXT")
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
_FROM_ETC = (
    *("alternatives", "ld.so.*", "passwd", "group", "hosts", "nsswitch.conf", "localtime", "os-release"),
    *("mime.types", "protocols", "services", "fonts", "ssl/certs", "ssl/openssl.cnf", "java*", "python3*"),
)
_ISOLATE = ("--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev")


@dataclass(frozen=True)
class Isolation:
    """The sandbox program that this machine has, or why it has none."""

    bwrap: str | None = None
    why_missing: str = ""  # why there is no sandbox

    @property
    def name(self) -> str:
        return "bubblewrap" if self.bwrap else "none"


@dataclass(frozen=True)
class BuildFolder:
    """Where compilers keep their work from one check of a call to the next. It ends with the call."""

    path: Path
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)  # for a compiler that cannot share it


async def find_isolation(settings: Settings) -> Isolation:
    """Look for bubblewrap, and try it: containers and AppArmor often deny it the namespaces that it needs."""
    if sys.platform != "linux":
        return Isolation(why_missing="this system has no supported sandbox")
    bwrap = shutil.which("bwrap", path=os.pathsep.join(search_path(settings)))
    if not bwrap:
        return Isolation(why_missing="bubblewrap is not installed")
    try:
        trial = await run_program([bwrap, *_ISOLATE, *_system(), "/bin/sh", "-c", ":"], environment={}, seconds=30)
    except OSError as error:
        return Isolation(why_missing=f"bubblewrap cannot start ({error.strerror})")
    complaint = trial.stderr.decode(errors="replace").strip()[:200]
    return Isolation(why_missing=f"bubblewrap cannot start ({complaint})") if trial.code else Isolation(bwrap)


def search_path(settings: Settings) -> list[str]:
    """PATH without relative entries, through which a project could supply its own `bwrap`."""
    return [entry for entry in settings.environment.get("PATH", os.defpath).split(os.pathsep) if Path(entry).anchor]


def _system() -> list[str]:
    places = [*_SYSTEM, *(str(path) for pattern in _FROM_ETC for path in Path("/etc").glob(pattern))]
    return [word for place in places for word in ("--ro-bind-try", place, place)]


@dataclass
class Sandbox:
    """Runs commands on the copy of a project.

    Bubblewrap shows the copy at the project's own path, so editable installs and tracebacks need no mending.
    """

    isolation: Isolation
    scratch: Scratch
    settings: Settings
    folder: Path  # where commands start, from the project's top
    build_folder: BuildFolder
    mounts: dict[Path, Path] = field(default_factory=dict)  # read-only: where it appears, and what it is
    programs: list[str] = field(default_factory=list)  # ahead of PATH
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def tree(self) -> Path:
        """The copy, as commands see it."""
        return self.scratch.origin if self.isolation.bwrap else self.scratch.tree

    @property
    def reports(self) -> Path:
        return _INSIDE / "reports" if self.isolation.bwrap else self.scratch.reports

    @property
    def modules(self) -> Path:
        """Where commands find the original's node_modules folders."""
        return _INSIDE / "modules" if self.isolation.bwrap else self.scratch.origin

    @property
    def builds(self) -> Path:
        """The build folder, as commands see it."""
        return _INSIDE / "builds" if self.isolation.bwrap else self.build_folder.path

    def show(self, places: Iterable[Path]) -> None:
        """Let commands read these places."""
        self.mounts |= {place: place for place in places if not any(map(place.is_relative_to, _SYSTEM))}

    def lend(self, file: Path) -> Path:
        """Let commands read one of Confer's own files. Returns where they find it."""
        if not self.isolation.bwrap:
            return file
        self.mounts[_INSIDE / file.name] = file
        return _INSIDE / file.name

    async def run(
        self, command: Sequence[str], variables: Mapping[str, str] | None = None, most_bytes: int = OUTPUT_BYTES
    ) -> Finished:
        """Run a command under the limits on time, memory and output. One that cannot start exits with 127."""
        temporary = home = Path(tempfile.mkdtemp(prefix="tmp", dir=self.scratch.root))
        if sys.platform != "win32":
            # The data limit counts memory in use. An address-space limit would stop Node and the JVM at start-up.
            bounds = f"ulimit -d {self.settings.check_memory_mb * 1024}; ulimit -f {_FILE_BLOCKS}; ulimit -c 0"
            command = ["/bin/sh", "-c", f'{{ {bounds}; }} 2>/dev/null; exec "$@" 2>&1', "sh", *command]
        if self.isolation.bwrap:
            layout = await asyncio.to_thread(self._bwrap_arguments, temporary)
            command = [self.isolation.bwrap, *layout, "--", *command]
            home = Path("/tmp")
        try:
            return await run_program(
                command,
                environment=self._environment(home) | dict(variables or {}),
                folder=self.scratch.root if self.isolation.bwrap else self.tree / self.folder,
                seconds=self.settings.check_seconds,
                most_bytes=most_bytes,
            )
        except OSError as error:
            return Finished(127, b"", f"{command[0]}: {error.strerror}".encode(), timed_out=False, overflowed=False)

    def _environment(self, home: Path) -> dict[str, str]:
        passed = {name: value for name, value in self.settings.environment.items() if name in _PASSED}
        homes = dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP"), str(home))
        path = os.pathsep.join([*self.programs, *search_path(self.settings)])
        fixed = {"PATH": path, "CI": "true", "PYTHONDONTWRITEBYTECODE": "1"}
        return passed | homes | fixed | self.variables

    def _bwrap_arguments(self, temporary: Path) -> list[str]:
        origin = self.scratch.origin
        words: list[object] = [*_ISOLATE, *_system(), "--bind", temporary, "/tmp"]
        if Path("/usr/src").is_dir():  # where containers keep applications
            words += ["--tmpfs", "/usr/src"]
        for place in sorted({*self.mounts, origin}):  # the outer ones first
            if place == origin:
                words += ["--bind", self.scratch.tree, origin]
            elif self._is_free_of_links(place):
                words += ["--ro-bind-try", self.mounts[place], place]
        for secret in self.scratch.access.private:
            shown = any(map(secret.is_relative_to, [*map(Path, _SYSTEM), *self.mounts]))
            if shown and not secret.is_relative_to(origin) and secret.exists():
                words += ["--tmpfs", secret] if secret.is_dir() else ["--ro-bind", os.devnull, secret]
        words += ["--bind", self.build_folder.path, self.builds]
        words += ["--bind", self.scratch.reports, self.reports, "--remount-ro", "/", "--chdir", origin / self.folder]
        return [str(word) for word in words]

    def _is_free_of_links(self, place: Path) -> bool:
        """Whether a mount point lies behind no link.

        Bubblewrap follows links as it makes a mount point, and an earlier command may have planted one.
        """
        if not place.is_relative_to(self.scratch.origin):
            return True
        in_copy = self.scratch.tree / place.relative_to(self.scratch.origin)
        return Path(os.path.realpath(in_copy)) == in_copy
