@echo off
rem start.bat, with every role on Codex. Not through "call", which would expand the arguments a second time.
setlocal DisableDelayedExpansion
"%~dp0start.bat" --profile codex %*
