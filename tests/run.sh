#!/usr/bin/env bash
# Installs what the tests need, then runs the linters, the type checker and the tests.
#
#   tests/run.sh [--quick] [PYTEST ARGUMENTS]     --quick leaves out the tests marked slow, and their tools
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ ${1-} == --quick ]]; then
    tests/install_tools.sh --quick
    set -- -m "not slow" "${@:2}"
else
    tests/install_tools.sh
fi
export PATH=$PWD/.tools/bin:$PATH

failed=
step() {
    echo "== $*"
    ".venv/bin/$1" "${@:2}" || failed="$failed $1"
}

# The repository root is the package, and mypy takes a package's name from its folder.
links=$(mktemp -d)
trap 'rm -rf "$links"' EXIT
ln -s "$PWD" "$links/gauntlet"

step ruff check
step ruff format --check
MYPYPATH=$links step mypy --strict -p gauntlet
step lint-imports
step pytest --numprocesses auto --maxprocesses 8 --dist worksteal "$@"

if [[ -n $failed ]]; then
    echo "Failed:$failed" >&2
    exit 1
fi
