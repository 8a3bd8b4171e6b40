# For `quality-pipeline --no-sandbox` on Gauntlet itself. The slow tests and the fleet's need the tools of tests/run.sh.
test_command: python -m pytest -m "not slow" --ignore-glob="*fleet*"
