# Sourced with $root and $lock set. Makes .venv hold what the lock file pins, and sets $bin to its programs.
venv="$root/.venv"
bin="$venv/bin"
case "${OSTYPE:-}" in msys* | cygwin*) bin="$venv/Scripts" ;; esac

ready() { [ -x "$bin/python" ] && cmp -s "$root/$lock" "$venv/$lock"; }

new_venv() {
  for python in python3 python3.14 python3.13 python3.12 python3.11 python; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      "$python" -m venv --clear "$venv"
      return
    fi
  done
  echo "Confer needs Python 3.11 or newer on PATH, or uv." && exit 1
}

set_up() (
  # Clients often start a server twice at once; the second waits for the first.
  while ! mkdir "$venv.lock" 2>/dev/null; do
    [ -w "$root" ] || { echo "Confer cannot write its environment in $root." && exit 1; }
    sleep 1
    kill -0 "$(cat "$venv.lock/pid" 2>/dev/null)" 2>/dev/null || rm -rf "$venv.lock"
  done
  echo $$ >"$venv.lock/pid"
  trap 'rm -rf "$venv.lock"' EXIT
  if ready; then exit 0; fi
  echo "Setting up $venv (once)..."
  if command -v uv >/dev/null; then
    [ -x "$bin/python" ] || uv venv --quiet --clear --python '>=3.11' "$venv"
    uv pip install --quiet --compile-bytecode --python "$bin/python" -r "$root/$lock"
  else
    "$bin/python" -m pip --version >/dev/null 2>&1 || new_venv
    "$bin/python" -m pip install --quiet --disable-pip-version-check -r "$root/$lock"
  fi
  cp "$root/$lock" "$venv/$lock"
)

if ! ready; then set_up </dev/null >&2; fi
