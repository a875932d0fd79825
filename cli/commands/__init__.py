"""The commands. Each module has `register(app)`, and is imported only when one of its commands runs."""

from typing import Final

# For each panel of `confer --help`: a command's module, and its line there.
PANELS: Final = {
    "Consult": {
        "ask": ("ask", "Ask a model, or several side by side."),
        "review": ("review", "Review a change, a pull request, files or a diff."),
        "dismiss": ("dismiss", "Dismiss a finding, so that it does not come back."),
        "debug": ("ask", "Find the root cause of a symptom or traceback."),
        "consensus": ("ask", "Put a proposal to a panel."),
        "call": ("call", "Call any tool with JSON arguments."),
    },
    "Set up": {
        "setup": ("setup", "Store keys and settings."),
        "install": ("install", "Add Confer to an MCP client."),
        "hook": ("hook", "Review an agent's turn. Clients run this; see install --review-on-stop."),
        "doctor": ("doctor", "Check the set-up, and name the fix for each fault."),
        "models": ("models", "List the models that you can ask."),
        "prompts": ("prompts", "See and override the system prompts."),
        "demo": ("demo", "Try Confer with a small local model, and no key."),
    },
    "Records": {
        "threads": ("threads", "List, show, export or delete threads."),
        "usage": ("usage", "Show what model calls have cost."),
        "console": ("console", "Browse threads, runs and spend in a web page."),
        "audit": ("audit", "Show writes and refusals."),
    },
    "Project": {
        "context": ("context", "Show the code that matters to a question."),
        "check": ("check", "Run lint, tests and coverage on a sandboxed copy."),
        "implement": ("implement", "Have a model write a patch, and check it."),
        "eval": ("eval", "Measure models on this repository's past bugs."),
        "trust": ("trust", "Allow the check commands in a project's .confer.toml."),
        "knowledge": ("knowledge", "Keep the team's rules and decisions."),
        "memory": ("project_memory", "See which rules a project's calls have used."),
    },
    "Team": {
        "serve": ("serve", "Serve MCP over HTTP to a team."),
        "token": ("token", "Make, list and revoke the team server's tokens."),
        "store": ("store", "Move everything to another store."),
    },
}
MODULES: Final = {name: f"{__name__}.{module}" for panel in PANELS.values() for name, (module, _) in panel.items()}
