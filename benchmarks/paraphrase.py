"""What embeddings add when a question does not use a rule's words, and what they cost in rules that do not bear.

The rules and questions are invented and model-labelled. Run: .venv/bin/python -m benchmarks.paraphrase
"""

import asyncio
import json
import os
import statistics
import tempfile
import time
from pathlib import Path

from tests.support.clients import in_process
from tests.support.endpoint import scripted_endpoint
from tests.support.repository import Repository

SET = json.loads(Path(__file__).with_suffix(".json").read_text(encoding="utf-8"))
RULES = SET["rules"]


async def measure(ask):
    """`ask` gives the positions of the rules found for a question, best first."""
    row, seconds = {}, []
    await ask(RULES[0]["direct"])  # loads the model, and embeds the rules
    for kind in ("direct", "paraphrase"):
        answers = []
        for rule in RULES:
            start = time.perf_counter()
            answers.append(await ask(rule[kind]))
            seconds.append(time.perf_counter() - start)
        row[f"{kind} found"] = f"{sum(at in found for at, found in enumerate(answers))}/{len(RULES)}"
        row[f"{kind} first"] = f"{sum(found[:1] == [at] for at, found in enumerate(answers))}/{len(RULES)}"
        row[f"{kind} others"] = f"{statistics.mean(len(set(found) - {at}) for at, found in enumerate(answers)):.1f}"
    row["unrelated got any"] = f"{sum([bool(await ask(text)) for text in SET['unrelated']])}/{len(SET['unrelated'])}"
    return row | {"median ms": f"{statistics.median(seconds) * 1000:.1f}"}


async def design_passages(confer, project):
    async def ask(question):
        reply = unwarned(await confer("chat", prompt=question, path=str(project), dry_run=True))
        return [int(Path(label).stem) for label in reply.get("files", {}).get("rules", [])]

    return await measure(ask)


async def knowledge_entries(confer):
    ids = [
        (await confer("write_knowledge", scope="global:default", content=rule["text"], context=rule["title"]))["id"]
        for rule in RULES
    ]

    async def ask(question):
        reply = unwarned(await confer("get_task_context", scope="global:default", queries=[question]))
        return [ids.index(key) for key in reply.get("global:default", {})]

    return await measure(ask)


def unwarned(reply):
    if any(not warning.startswith("Nothing matched") for warning in reply.get("warnings", ())):
        raise SystemExit(f"The figures would mislead: {reply['warnings']}")
    return reply


async def main(home):
    project = Repository(home / "project")
    for position, rule in enumerate(RULES):
        project.write(f"docs/{position}.md", f"# {rule['title']}\n\n{rule['text']}\n")
    columns = {}
    async with scripted_endpoint() as endpoint:
        variables = {name: value for name, value in os.environ.items() if name.startswith("HF_")} | {
            "CONFER_HOME": str(home / "confer"),
            "CONFER_ENV_FILE": os.devnull,
            "CONFER_STORE": "memory://",
            "CONFER_TOOLSETS": "consult,knowledge",
            "CUSTOM_API_URL": endpoint.url,
            "CUSTOM_MODEL_NAME": "scripted",
            "DEFAULT_MODEL": "scripted",
        }
        for name, semantic in (("words", "false"), ("semantic", "true")):
            async with in_process(variables | {"CONFER_SEMANTIC": semantic}) as confer:
                columns[f"calls, {name}"] = await design_passages(confer, project)
                columns[f"search, {name}"] = await knowledge_entries(confer)
    names = sorted(columns, key=lambda name: name.partition(",")[0])
    print(f"{'':20}", *(f"{name:>18}" for name in names))
    for figure in columns[names[0]]:
        print(f"{figure:20}", *(f"{columns[name][figure]:>18}" for name in names))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder).resolve()))
