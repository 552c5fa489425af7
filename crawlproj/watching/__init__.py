"""The `watch` command's parts: its folder of runs, its reports, and its schedule."""
