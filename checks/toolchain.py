"""The project's own interpreter and tools, and the least of the disk that they need to be shown."""

import asyncio
import json
import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from checks.sandbox import Sandbox, search_path
from conf.settings import Settings
from foundation.processes import run_program
from workspace.file_access import FileAccess

_SCRIPTS, _PYTHON = ("Scripts", "python.exe") if sys.platform == "win32" else ("bin", "python")
_INSTALLATION_MARKS = ("pyvenv.cfg", "lib/python3*/os.py", "bin/node", "bin/java", "bin/go", "bin/rustc")
_INSTALLATION_PARTS = ("pyvenv.cfg", "bin", "lib", "lib64", "libexec", "include", "conf", "release", "pkg")
_FOR_SHIMS = re.compile(r"PATH|HOME|SYSTEMROOT|PYENV_(?:ROOT|VERSION)|(?:ASDF|MISE)_\w*(?:DIR|VERSION)")
_FOR_GO = re.compile(r"GO(?:ROOT|PATH|MODCACHE|ENV)|XDG_CONFIG_HOME|USERPROFILE|APPDATA")
_MOST_LINKS = 16
# setuptools maps an editable package through a finder; other build tools put its folder on sys.path.
_PROBE = """
import importlib.util, json, os, sys
modules = [name for name in ("pytest", "coverage", "pytest_cov", "xdist") if importlib.util.find_spec(name)]
finders = [module for name, module in sys.modules.items() if name.startswith("__editable__")]
mapped = [os.path.dirname(path) for finder in finders for path in getattr(finder, "MAPPING", {}).values()]
print(json.dumps([sys.executable, modules, sys.path + mapped]))
"""


@dataclass(frozen=True)
class Interpreter:
    """A Python that checks may run with."""

    executable: Path
    modules: Sequence[str] = ()  # those of the test tools that it has
    imports_from: Sequence[Path] = ()
    fault: str = ""  # why it does not start


def find_environment(root: Path, folder: Path, access: FileAccess) -> Path | None:
    """The project's virtual environment, which may be a link to one elsewhere."""
    for place in (base / name for base in (root / folder, root) for name in (".venv", "venv")):
        is_environment = os.path.isfile(place / "pyvenv.cfg")  # noqa: PTH113 - never raises
        if is_environment and not access.denial_reason(place.resolve()):
            return place
    return None


async def use_environment(sandbox: Sandbox, environment: Path) -> Interpreter:
    """Show the sandbox a virtual environment, and probe its interpreter.

    Its interpreter is the project's code like any other, so even the probe runs in the sandbox.
    """
    executable = environment / _SCRIPTS / _PYTHON
    real = environment.resolve()
    await asyncio.to_thread(
        sandbox.show, (p for p in installations_of(real / _SCRIPTS / _PYTHON) if not p.is_relative_to(real))
    )
    sandbox.mounts |= {environment: real, real: real}
    probed = await sandbox.run([str(executable), "-I", "-B", "-c", _PROBE])
    python = _parse_probe(probed.stdout)
    if python is None:
        return Interpreter(
            executable, fault=(probed.stdout + probed.stderr).decode(errors="replace") or "It is silent."
        )
    return _put_on_path(sandbox, Interpreter(executable, python.modules, python.imports_from))


async def use_host_python(sandbox: Sandbox) -> Interpreter:
    """Show the sandbox the Python on PATH if it has pytest, else Confer's own. Probing sees through shims."""
    python = Interpreter(Path(sys.executable))
    named = (_on_path(sandbox, name) for name in ("python3", "python"))
    for candidate in filter(None, (next(filter(None, named), None), sys.executable)):
        python = _parse_probe(await _ask_host(sandbox, [candidate, "-I", "-B", "-c", _PROBE])) or python
        if "pytest" in python.modules:
            break
    await asyncio.to_thread(sandbox.show, installations_of(python.executable))
    return _put_on_path(sandbox, python)


def _parse_probe(output: bytes) -> Interpreter | None:
    try:
        executable, modules, folders = json.loads(output.splitlines()[-1])
        return Interpreter(Path(executable), list(modules), [Path(folder) for folder in folders])
    except (ValueError, TypeError, IndexError):
        return None


def _put_on_path(sandbox: Sandbox, python: Interpreter) -> Interpreter:
    sandbox.programs.append(str(python.executable.parent))
    if not sandbox.isolation.bwrap:
        # An editable install names the original. The same folders of the copy must come first.
        origin = sandbox.scratch.origin
        tree = sandbox.scratch.tree
        own = [tree / folder.relative_to(origin) for folder in python.imports_from if folder.is_relative_to(origin)]
        if copied := [str(folder) for folder in own if folder.is_dir()]:
            sandbox.variables["PYTHONPATH"] = os.pathsep.join(copied)
    return python


async def use_node(sandbox: Sandbox) -> bool:
    """Show the sandbox the Node on PATH, seen through any shim. Returns whether there is one."""
    found = _on_path(sandbox, "node")
    printed = await _ask_host(sandbox, [found, "-p", "process.execPath"]) if found else b""
    node = Path(os.fsdecode(printed).strip())
    if not found or not node.is_absolute():
        return False
    if node.resolve() != Path(found).resolve():
        sandbox.programs.append(str(node.parent))
    return bool(await asyncio.to_thread(use_program, sandbox, node.name))


async def use_go(sandbox: Sandbox) -> str | None:
    """Show the sandbox the Go on PATH and the modules that the user has downloaded. Returns the program."""
    found = _on_path(sandbox, "go")
    if not found:
        return None
    variables = {name: value for name, value in sandbox.settings.environment.items() if _FOR_GO.fullmatch(name)}
    printed = await _ask_host(sandbox, [found, "env", "GOROOT", "GOMODCACHE"], variables | {"GOTOOLCHAIN": "local"})
    folders = [Path(line) for line in os.fsdecode(printed).splitlines() if Path(line).is_absolute()]
    if len(folders) != 2:
        return None
    root, modules = folders
    sandbox.show(folders)
    if not modules.is_dir():  # nothing was ever downloaded, and Go would fail to create the folder
        modules = sandbox.builds / "modules"
    sandbox.programs.append(str(root / "bin"))
    sandbox.variables |= {"GOMODCACHE": str(modules), "GOCACHE": str(sandbox.builds / "go"), "GOPROXY": "off"}
    return str(root / "bin" / "go")


def use_cargo(sandbox: Sandbox) -> str | None:
    """Show the sandbox Rust and the crates that the user has downloaded. Returns the program. This blocks."""
    environment = sandbox.settings.environment
    cargo_home = Path(environment.get("CARGO_HOME") or home_of(sandbox.settings) / ".cargo").absolute()
    rustup_home = Path(environment.get("RUSTUP_HOME") or home_of(sandbox.settings) / ".rustup").absolute()
    # Not all of Cargo's home, whose settings hold the tokens of registries.
    sandbox.show([cargo_home / "registry", cargo_home / "git", rustup_home])
    sandbox.variables |= {"CARGO_HOME": str(cargo_home), "CARGO_TARGET_DIR": str(sandbox.builds / "cargo")}
    sandbox.variables |= {"RUSTUP_HOME": str(rustup_home), "RUSTUP_AUTO_INSTALL": "0"}
    for helper in ("rustc", "rustdoc", "cargo-clippy"):
        use_program(sandbox, helper)
    return use_program(sandbox, "cargo")


def home_of(settings: Settings) -> Path:
    return Path(settings.environment.get("HOME") or Path.home())


def _on_path(sandbox: Sandbox, name: str) -> str | None:
    return shutil.which(name, path=os.pathsep.join(search_path(sandbox.settings)))


async def _ask_host(sandbox: Sandbox, command: Sequence[str], variables: Mapping[str, str] | None = None) -> bytes:
    """What a program of the user's prints. It runs apart from the project, whose files must not steer it."""
    for_shims = {name: value for name, value in sandbox.settings.environment.items() if _FOR_SHIMS.fullmatch(name)}
    environment = for_shims | dict(variables or {})
    return (await run_program(command, environment=environment, folder=sandbox.scratch.root, seconds=60)).stdout


def use_program(sandbox: Sandbox, name: str, also_in: Sequence[str] = ()) -> str | None:
    """Find a program as a command would, and let the sandbox see it."""
    found = shutil.which(name, path=os.pathsep.join([*sandbox.programs, *search_path(sandbox.settings), *also_in]))
    if found and not Path(found).is_relative_to(sandbox.scratch.origin):
        places = list(installations_of(Path(found)))
        sandbox.show(places if any(map(Path(found).is_relative_to, places)) else [*places, Path(found)])
    return found


def installations_of(program: Path) -> Iterator[Path]:
    """The installations along a program's chain of links: pyenv, uv and nvm keep theirs in the home folder."""
    for _ in range(_MOST_LINKS):
        prefix = program.parent.parent
        yield from _parts_of(prefix)
        config = prefix / "pyvenv.cfg"
        if config.is_file():
            homes = re.findall(r"^home *= *(.+?)\s*$", config.read_text("utf-8", "replace"), re.MULTILINE)
            yield from (part for home in homes for part in _parts_of(Path(home).parent))
        if not program.is_symlink():
            return
        program = Path(os.path.normpath(program.parent / program.readlink()))


def _parts_of(prefix: Path) -> Iterator[Path]:
    """The folders that make up an installation.

    Never the whole prefix: it may be ~/.local, and a project can name any folder as its interpreter's.
    """
    if prefix.is_absolute() and any(any(prefix.glob(mark)) for mark in _INSTALLATION_MARKS):
        for part in (prefix / name for name in _INSTALLATION_PARTS):
            if part.exists() and part.resolve().is_relative_to(prefix.resolve()):
                yield part
