"""Runs kfanin and its peers in turn on one broker. perf/run is the way in."""
