"""Reading test results from what a runner prints or writes, for the runners that cannot load an observer."""
