# Sourced with $root and $lock set. Makes .venv hold what the lock file pins, and sets $bin to its programs.
venv="$root/.venv"
bin="$venv/bin"
case "${OSTYPE:-}" in msys* | cygwin*) bin="$venv/Scripts" ;; esac

ready() { [ -x "$bin/python" ] && [ ! -e "$venv/unfinished" ] && cmp -s "$root/$lock" "$venv/$lock"; }

new_venv() {
  if command -v uv >/dev/null; then
    uv venv --quiet --python '>=3.11' "$venv"
    return
  fi
  for python in python3 python3.14 python3.13 python3.12 python3.11 python; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      "$python" -m venv --without-pip "$venv"
      return
    fi
  done
  echo "Confer needs Python 3.11 or newer on PATH, or uv." && exit 1
}

install_packages() {
  if command -v uv >/dev/null; then
    uv pip install --quiet --compile-bytecode --python "$bin/python" -r "$root/$lock" "$@"
    return
  fi
  # uv may have made the environment, without pip, and yet not be on a desktop client's PATH.
  "$bin/python" -m pip --version >/dev/null 2>&1 || "$bin/python" -m ensurepip >/dev/null ||
    { echo "This Python has no pip. Install python3-venv, or uv." && exit 1; }
  "$bin/python" -m pip install --quiet --disable-pip-version-check -r "$root/$lock" "$@"
}

set_up() (
  cd "$root" # `python -m pip` would run the working folder's own pip.py, and uv would obey its uv.toml
  # Clients often start a server twice at once; the second waits for the first.
  [ ! -d "$venv.lock" ] || echo "Waiting for the set-up that holds $venv.lock..."
  while ! mkdir "$venv.lock" 2>/dev/null; do
    [ -w "$root" ] || { echo "Confer cannot write its environment in $root." && exit 1; }
    sleep 1
    kill -0 "$(cat "$venv.lock/pid" 2>/dev/null)" 2>/dev/null || rm -rf "$venv.lock"
  done
  # This subshell's id, not the script's: it works on when a client that tired of waiting ends the script.
  sh -c 'echo $PPID' >"$venv.lock/pid"
  trap 'rm -rf "$venv.lock"' EXIT
  if ready; then exit 0; fi
  echo "Setting up $venv (once)..."
  [ -x "$bin/python" ] || { rm -rf "$venv" && new_venv; }
  # An installer that was killed may have left half a package, which it would take for a whole one.
  if [ -e "$venv/unfinished" ]; then set -- --force-reinstall; fi
  touch "$venv/unfinished"
  install_packages "$@"
  cp "$root/$lock" "$venv/$lock"
  rm "$venv/unfinished"
)

if ! ready; then set_up </dev/null >&2; fi
