#!/bin/sh
# Hands a hook event to Gauntlet. This runs in every session, so events that concern no run end here.
# Exit 2 blocks the action, and Claude Code goes ahead after any other failure. So if Gauntlet is broken, its own
# commands and subagents get 2, and nothing else does.
event=$(cat)
case $1,$event in
    command,* | tool,*'_type":"gauntlet:'*) failure=2 ;;
    *) [ -d "$CLAUDE_PLUGIN_DATA/$CLAUDE_CODE_SESSION_ID" ] || exit 0; failure=1 ;;
esac

if [ -x "$CLAUDE_PLUGIN_OPTION_PYTHON" ]; then
    set -- "$CLAUDE_PLUGIN_OPTION_PYTHON" -EP -m gauntlet.cli
elif command -v gauntlet >/dev/null; then
    set -- gauntlet
else
    echo "The plugin cannot find Gauntlet. Install Gauntlet, run \`gauntlet plugin install\`" \
        "(in a clone, \`./start.sh plugin install\`), and restart Claude Code." >&2
    exit $failure
fi
printf '%s' "$event" | "$@" plugin hook || exit $failure
