#!/bin/sh
# Every check, then the tests. Arguments go to pytest.
set -eu
cd "$(dirname "$0")"
root=$(pwd)
lock=requirements-dev.txt
. scripts/set-up.sh
PATH="$root/.programs/bin:$PATH" # where .ci/run puts the outside programs that are missing or too old
"$bin/ruff" check .
"$bin/ruff" format --check .
"$bin/mypy"
"$bin/lint-imports"
exec "$bin/pytest" -n 4 --dist loadfile --no-loadscope-reorder "$@"
