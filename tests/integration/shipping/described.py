"""The commands and options, as the program itself lists them."""

import functools
import re

from harness.proxy import kfanin


@functools.cache
def commands():
    """For each command, every spelling of its options."""
    listing = kfanin("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    names = [re.split(r"  +", line.strip())[0] for line in listing.splitlines()]
    return {name: _options(kfanin(*name.split(), "--help").stdout) for name in names}


def _options(help_text):
    rows = re.findall(r"^ +(?:(-\w), )?(--[\w-]+)", help_text, re.M)
    return {name for row in rows for name in row if name}
