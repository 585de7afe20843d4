"""The programs of perf/."""
