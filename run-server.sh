#!/bin/sh
# Serves MCP over stdio, setting up first if need be. Arguments go to the command line.
set -eu
root=$(cd "$(dirname "$(readlink -f "$0" 2>/dev/null || echo "$0")")" && pwd)
lock=requirements.txt
. "$root/scripts/set-up.sh"
exec "$bin/python" "$root/server.py" "$@"
