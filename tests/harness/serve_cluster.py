"""Runs a three-broker cluster until interrupted, for test runs to share. See scripts/cluster."""

import signal
import sys
import tempfile
from pathlib import Path

from harness.brokers import PATIENT, LocalCluster
from harness.cluster import STATE_FILE


def main(state: Path) -> None:
    state.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        tempfile.TemporaryDirectory(dir=state) as home,
        LocalCluster(Path(home), settings=PATIENT) as cluster,
    ):
        cluster.publish(state)
        print(f"Kafka is on {cluster.bootstrap}. Ctrl-C stops it. For the tests:")
        print(f"export KFANIN_TEST_CLUSTER={state}", flush=True)
        try:
            signal.pause()
        except KeyboardInterrupt:
            (state / STATE_FILE).unlink()


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
