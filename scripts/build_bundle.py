"""Build the Claude Desktop bundle: `python -m scripts.build_bundle [OUTPUT]`.

It holds the source and the exact versions of requirements.txt. Claude Desktop installs those with uv, so one small
file serves every system.
"""

import argparse
import json
import tomllib
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomlkit

from conf.folders import INSTALL_FOLDER
from conf.version import __version__
from providers.vendors import VENDORS


def manifest(project: dict[str, Any]) -> dict[str, Any]:
    fields = {}
    for vendor in VENDORS:
        if vendor.custom:
            fields[vendor.url_variables[0]] = _field(f"{vendor.title}: address", vendor.url_variables[0], secret=False)
        if vendor.custom or vendor.needs_only_key:
            fields[vendor.key_variable] = _field(f"{vendor.title}: key", vendor.key_variable, secret=True)
    return {
        "manifest_version": "0.4",
        "name": "confer",
        "display_name": "Confer",
        "version": __version__,
        "description": project["description"],
        "author": {"name": "The Confer project"},
        "license": project["license"],
        "server": {
            "type": "uv",
            "entry_point": "server.py",
            "mcp_config": {
                "command": "uv",
                "args": ["run", "--directory", "${__dirname}", "--compile-bytecode", "server.py"],
                # A field left blank arrives empty or unexpanded, and Settings takes both for unset.
                "env": {name: f"${{user_config.{name.lower()}}}" for name in fields},
            },
        },
        "tools_generated": True,
        "prompts_generated": True,
        "compatibility": {"platforms": ["darwin", "win32", "linux"]},
        "user_config": {name.lower(): field for name, field in fields.items()},
    }


def _field(title: str, variable: str, *, secret: bool) -> dict[str, Any]:
    description = f"Optional. Sets {variable}; left blank, the value from `confer setup` applies."
    return {"type": "string", "title": title, "description": description, "sensitive": secret, "required": False}


def pinned_project(project: dict[str, Any]) -> str:
    lines = (INSTALL_FOLDER / "requirements.txt").read_text(encoding="utf-8").splitlines()
    pins = [pin for line in lines if (pin := line.partition("#")[0].strip())]
    kept = {key: project[key] for key in ("name", "description", "requires-python")}
    return tomlkit.dumps(
        {"project": kept | {"version": __version__, "dependencies": pins}, "tool": {"uv": {"package": False}}}
    )


def source_files(names: list[str]) -> Iterator[Path]:
    """What the wheel holds. Hidden files stay out, since a `.env` may be among them."""
    for top in (INSTALL_FOLDER / name for name in names):
        for file in sorted(top.rglob("*")) if top.is_dir() else [top]:
            parts = file.relative_to(INSTALL_FOLDER).parts
            if file.is_file() and not any(part.startswith(".") or part == "__pycache__" for part in parts):
                yield file


def build(output: Path) -> None:
    pyproject = tomllib.loads((INSTALL_FOLDER / "pyproject.toml").read_text(encoding="utf-8"))
    included = pyproject["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]
    output.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as bundle:
        bundle.writestr("manifest.json", json.dumps(manifest(pyproject["project"]), indent=2))
        bundle.writestr("pyproject.toml", pinned_project(pyproject["project"]))
        for file in source_files([*included, "README.md", "LICENSE"]):
            bundle.write(file, file.relative_to(INSTALL_FOLDER))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Build the Claude Desktop bundle.")
    parser.add_argument("output", nargs="?", type=Path, default=INSTALL_FOLDER / f"dist/confer-{__version__}.mcpb")
    destination = parser.parse_args().output
    build(destination)
    print(destination)
