"""Finding the prompt file of a role, also where a profile names it as Zen does."""

from pathlib import Path

from conf.folders import INSTALL_FOLDER

_FOLDER = ("systemprompts", "clink")
BUNDLED_PROMPTS = {role: INSTALL_FOLDER.joinpath(*_FOLDER, f"{role}.md") for role in ("planner", "codereviewer")}
# The files that come with Zen, and the prompts of ours that stand in for them.
_ZENS = {
    "default.txt": None,
    **{f"{cli}_default.txt": None for cli in ("claude", "codex", "gemini")},
    **{f"{cli}_{role}.txt": ours for cli in ("default", "codex", "gemini") for role, ours in BUNDLED_PROMPTS.items()},
}


def find_prompt(named: Path, profile: Path) -> Path | None:
    """The file that a profile means, which may not exist; None for Zen's default prompt. Blocks."""
    beside = profile.parent / named.expanduser()
    if beside.exists():
        return beside
    if named.parent.parts[-2:] == _FOLDER and named.name in _ZENS:
        return _ZENS[named.name]
    in_checkout = profile.parent.parent.parent / named  # Zen keeps its profiles in conf/cli_clients
    return in_checkout if profile.parent.parent.name == "conf" and in_checkout.exists() else beside


def is_left_in_zen(prompt: Path) -> bool:
    """Whether a prompt is missing because the user added it to Zen's own folder, which Confer cannot find. Blocks."""
    return prompt.parent.parts[-2:] == _FOLDER and not prompt.exists()
