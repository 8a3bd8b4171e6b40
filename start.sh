#!/bin/sh
# Runs Gauntlet from this checkout, and sets up its environment under .tools/ on first use.
set -eu
root=$(dirname -- "$(readlink -f -- "$0")")
python=$root/.tools/venv/bin/python

find_python() {
    for name in python3 python3.14 python3.13 python3.12 python3.11 python "$(uv python find --system '>=3.11')"; do
        "$name" -ISc 'import sys; sys.exit(sys.version_info < (3, 11))' && echo "$name" && return
    done
}

if ! "$python" -IS "$root/scripts/set_up.py" --check .tools/venv 2>/dev/null </dev/null; then
    if ! found=$(find_python 2>/dev/null </dev/null); then
        echo "Gauntlet needs Python 3.11 or newer, and there is none on PATH. Install it, then run this again." >&2
        exit 2
    fi
    "$found" -I "$root/scripts/set_up.py" .tools/venv </dev/null
fi
# -I: neither the current folder nor PYTHONPATH may stand in for Gauntlet's own modules.
exec "$python" -I -X utf8 -m gauntlet.cli "$@"
