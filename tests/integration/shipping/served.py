"""The proof that a copy of kfanin works, wherever it was installed."""

from unittest import mock

from harness import proxy
from harness.records import read_all


def assert_serves_the_demo(sandbox, program):
    """Reads the demo's two topics through `program`, which then must stop with status 0."""
    table = sandbox.company_table().create()
    table.write(3, codec="lz4")
    merged = sandbox.name("merged")
    routes = [table.route(), table.route(topic=merged, layout="merge", partitions=1)]
    with mock.patch.object(proxy, "BINARY", program):
        served = sandbox.proxy(table.route_table(), routes=routes)

    assert sandbox.decode(read_all(served.bootstrap, table.topic)) == table.union()
    in_one = sandbox.decode(read_all(served.bootstrap, merged))
    in_one.sort(key=lambda record: table.companies.index(record.key["empresa"]))
    assert [(r.key, r.value) for r in in_one] == [(r.key, r.value) for r in table.union()]
    served.stop()
