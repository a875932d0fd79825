"""A model that takes 90 s, asked by the official TypeScript client, which gives up after 60 s.

    npm ci && .venv/bin/python -m benchmarks.slow_model

The control switches jobs off, to show that the client's time-out is real. Both run at once.
"""

import argparse
import asyncio
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from tests.support.clients import ROOT, SERVER
from tests.support.endpoint import Say, scripted_endpoint

ANSWER = "The answer that took a long time."


async def scenario(node: str, model_seconds: float, **variables: str) -> dict[str, Any]:
    async with scripted_endpoint() as endpoint:
        endpoint.default = Say(ANSWER, delay=model_seconds)
        with tempfile.TemporaryDirectory(prefix="confer-slow-") as home:
            passed = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
            own = {"CONFER_HOME": home, "CONFER_ENV_FILE": os.devnull}
            model = {"CUSTOM_API_URL": endpoint.url, "DEFAULT_MODEL": "custom/slow"}
            client = await asyncio.create_subprocess_exec(
                *(node, Path(__file__).with_name("slow_client.mjs"), *SERVER),
                env=passed | own | model | variables,
                stdout=asyncio.subprocess.PIPE,
            )
            printed, _ = await client.communicate()
    if client.returncode:
        sys.exit(f"The client exited with {client.returncode}.")
    result = json.loads(printed)
    return {**result, "delivered": result["content"] == ANSWER, "upstream_requests": len(endpoint.requests)}


async def compare(node: str) -> dict[str, dict[str, Any]]:
    defaults, control = await asyncio.gather(scenario(node, 90), scenario(node, 90, CONFER_WAIT_SECONDS="3600"))
    return {"defaults": defaults, "jobs off": control}


def main() -> None:
    parser = argparse.ArgumentParser(description="A 90 s model behind a client that waits 60 s.")
    parser.add_argument("--json", action="store_true")
    as_json = parser.parse_args().json
    node = shutil.which("node")
    if not node or not (ROOT / "node_modules/@modelcontextprotocol/sdk").is_dir():
        sys.exit("This needs Node and the TypeScript client. Install Node, and run `npm ci`.")
    results = asyncio.run(compare(node))
    if as_json:
        print(json.dumps(results, indent=2))
    else:
        for name, result in results.items():
            steps = ", then ".join(f"{c['tool']} {c['status']} at {c['ended_at']:.1f} s" for c in result["calls"])
            print(f"{name}: {steps}; upstream requests: {result['upstream_requests']}; got: {result['content']}")
    defaults, control = results.values()
    if not defaults["delivered"] or defaults["upstream_requests"] != 1 or control["delivered"]:
        sys.exit("FAILED: the answer must arrive, from one request, and only because of jobs.")


if __name__ == "__main__":
    main()
