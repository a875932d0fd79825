from tests.support.clients import ROOT
from tests.support.programs import unavailable


def node_module(path):
    file = ROOT / "node_modules" / path
    return file if file.exists() else unavailable(f"node_modules/{path} is missing; run `npm ci`")
