#!/bin/sh
# Pins pyproject.toml's dependencies. Pass --upgrade to move the pins that still fit.
set -eu
cd "$(dirname "$0")/.."
lock() { uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml "$@"; }
lock --output-file requirements.txt "$@"
lock --output-file requirements-dev.txt --all-extras --constraint requirements.txt "$@"
