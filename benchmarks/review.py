"""How many known faults each model finds, and the panel: recall, and findings per file.

It uses your own keys and spends your money; --dry-run estimates how much. CASES is JSON Lines with `path` and
`faulty_lines`, and FOLDER holds the files, for instance a clone of jkoppel/QuixBugs. A fault is found if a finding
cites a line within --tolerance of it, which a model can also earn by reporting much: read recall beside the count.
"""

import argparse
import asyncio
import io
import json
import tokenize
from collections import Counter
from pathlib import Path

from conf.settings import load_settings
from conversation.caller import Caller
from protocol.opening import open_dispatcher


def without_hints(source):
    """Blank the comments, since some name the fault; every line keeps its number."""
    lines = source.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.COMMENT:
            lines[token.start[0] - 1] = lines[token.start[0] - 1][: token.start[1]].rstrip()
    return "\n".join(lines)


async def main(options):
    cases = [json.loads(line) for line in options.cases.read_text(encoding="utf-8").splitlines()][: options.limit]
    found, reported, answered, cost, unparsed = Counter(), Counter(), Counter(), 0, 0
    async with open_dispatcher(load_settings()) as dispatcher:
        for case in cases:
            # Inline and with no context, so that the corrected copy beside it cannot be found.
            source = (options.folder / case["path"]).read_text(encoding="utf-8")
            name = Path(case["path"]).name
            files = {name: without_hints(source) if name.endswith(".py") else source}
            arguments = {"inline_files": files, "models": options.models, "auto_context": False}
            call = dispatcher.begin("codereview", Caller("benchmark"))
            reply = await dispatcher.run(call, arguments | {"dry_run": options.dry_run})
            cost += reply.get("usage", reply.get("estimate", {})).get("cost_usd", 0)
            unparsed += bool(reply.get("unparsed"))
            if reply["status"] == "error":
                print(f"{name}: {reply['content']}")
            members = list(
                dict.fromkeys(record.label for record in call.log.run.calls if record.usage and not record.error)
            )
            for member in [*members, "panel"] if members else []:
                own = [f for f in reply.get("findings", []) if member in ("panel", *f["found_by"])]
                lines = [finding["line"] for finding in own if "line" in finding]
                found[member] += any(abs(a - b) <= options.tolerance for a in lines for b in case["faulty_lines"])
                reported[member] += len(own)
                answered[member] += 1
    for member, files in answered.items():
        recall = f"{found[member]}/{len(cases)} ({found[member] / len(cases):.0%})"
        print(f"{member:30} recall {recall:14} findings per file {reported[member] / files:.1f}  answered {files}")
    print(f"{'Estimated' if options.dry_run else 'Known'} cost: ${cost:.2f}. Replies not fully parsed: {unparsed}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", default="auto", help="a comma list")
    parser.add_argument("--tolerance", type=int, default=1)
    parser.add_argument("--limit", type=int)
    parser.add_argument("--dry-run", action="store_true")
    asyncio.run(main(parser.parse_args()))
