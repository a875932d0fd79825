"""version: what is running, without touching the network."""

import platform

from conf.folders import INSTALL_FOLDER
from conf.version import __version__
from tools.arguments import NoArguments
from tools.base import Reply, SimpleTool
from tools.call import Call


async def version(_: NoArguments, call: Call) -> Reply:
    """Say which Confer this is; to a local caller, also where its files are."""
    settings = call.settings
    facts = {
        "server_version": __version__,
        "python_version": platform.python_version(),
        "platform": f"{platform.system()} {platform.release()}",
        "model_selection_mode": "auto" if settings.default_model == "auto" else "default",
        "default_model": settings.default_model,
    }
    lines = [f"# Confer {__version__}", "", f"- Store: {settings.store.partition(':')[0]}"]
    if not call.caller.remote:
        lines += [
            f"- Installed in: {INSTALL_FOLDER}",
            f"- Settings: {settings.folders.env_file}",
            f"- Logs: {settings.folders.logs}",
        ]
    for problem in call.services.plugins.problems:
        call.warn(problem)
    return {"status": "success", "content": "\n".join(lines), "metadata": {"tool_name": "version"} | facts}


TOOL = SimpleTool(
    name="version",
    description="Show Confer's version and where its settings and logs are.",
    request=NoArguments,
    permission="read",
    answer=version,
)
