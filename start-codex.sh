#!/bin/sh
# start.sh, with every role on Codex.
exec "$(dirname -- "$(readlink -f -- "$0")")/start.sh" --profile codex "$@"
