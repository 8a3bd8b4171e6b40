#!/bin/sh
# Hands a hook event to Gauntlet. This runs in every session, so events that concern no run end here.
event=$(cat)
case $event in
    *'"gauntlet:'*) ;;
    *) [ -d "$CLAUDE_PLUGIN_DATA/$CLAUDE_CODE_SESSION_ID" ] || exit 0 ;;
esac

if [ -x "$CLAUDE_PLUGIN_OPTION_PYTHON" ]; then
    set -- "$CLAUDE_PLUGIN_OPTION_PYTHON" -EP -m gauntlet.cli
elif command -v gauntlet >/dev/null; then
    set -- gauntlet
elif [ "$1" = command ]; then
    echo "The plugin cannot find Gauntlet. Install Gauntlet, run \`gauntlet plugin install\`" \
        "(in a clone, \`./start.sh plugin install\`), and restart Claude Code." >&2
    exit 2
else
    exit 0
fi
printf '%s' "$event" | "$@" plugin hook
