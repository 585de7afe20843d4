"""What kafka-python and aiokafka, its descendant, have in common."""

import importlib

from host import position

ASSIGNORS = {
    "range": ("range", "RangePartitionAssignor"),
    "roundrobin": ("roundrobin", "RoundRobinPartitionAssignor"),
    "sticky": ("sticky.sticky_assignor", "StickyPartitionAssignor"),
    "cooperative-sticky": ("cooperative_sticky", "CooperativeStickyAssignor"),
}


def settings(package, options):
    chosen = {
        "bootstrap_servers": options["bootstrap"].split(","),
        "group_id": options["group"],
        "group_instance_id": options["instance"],
        "auto_offset_reset": options["reset"],
        "isolation_level": options["isolation"],
        "fetch_max_wait_ms": options["wait_ms"],
        "metadata_max_age_ms": options["metadata_ms"],
        "session_timeout_ms": options["session_ms"],
        "heartbeat_interval_ms": options["heartbeat_ms"],
        "enable_auto_commit": False,
    }
    if options["assignor"]:
        module, name = ASSIGNORS[options["assignor"]]
        assignor = getattr(
            importlib.import_module(f"{package}.coordinator.assignors.{module}"), name
        )
        # The sticky assignors keep a member's state in their class.
        chosen["partition_assignment_strategy"] = [type(name, (assignor,), {})]
    return chosen | options["config"]


def listener(base, events):
    class Listener(base):
        def on_partitions_assigned(self, assigned):
            events.assigned(assigned)

        def on_partitions_revoked(self, revoked):
            events.revoked(revoked)

    return Listener()


def records(batches):
    return [
        position(
            r, offset=r.offset, timestamp=r.timestamp, key=r.key, value=r.value, headers=r.headers
        )
        for batch in batches.values()
        for r in batch
    ]


def offsets(found):
    """Takes the answer of beginning_offsets, end_offsets or offsets_for_times."""
    return [
        position(p, offset=-1 if at is None else getattr(at, "offset", at))
        for p, at in found.items()
    ]
