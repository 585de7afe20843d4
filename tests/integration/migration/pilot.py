"""A table that ksqlDB unifies today, a route that does the same, and the commands on both."""

import collections
import json
import struct
import subprocess

import yaml

from harness import debezium
from harness.companies import COMPANIES
from harness.process import spawn
from harness.proxy import BINARY, assert_no_sanitizer_report, kfanin
from harness.records import Reader, partition_of_key, produce

OLD_PARTITIONS = 3
LIKE_KSQL = {
    "shape": "ksql",
    "key": {"select": "KEY->NUM_OS AS NUM_OS, $empresa AS EMPRESA"},
    "value": {"select": "*, $cod_empresa AS COD_EMPRESA"},
}


def _as_ksql_names(schema):
    """The same bytes under ksqlDB's names: upper-case fields, and records that lose theirs."""
    if isinstance(schema, list):
        return list(map(_as_ksql_names, schema))
    if not isinstance(schema, dict):
        return "Ksql_Value" if schema == "Value" else schema
    if schema["type"] != "record":
        return schema
    fields = [
        {**field, "name": field["name"].upper(), "type": _as_ksql_names(field["type"])}
        for field in schema["fields"]
    ]
    return {"type": "record", "name": f"Ksql_{schema['name']}", "fields": fields}


class Commands:
    """Runs commands on one route table."""

    def __init__(self, sandbox, table):
        self.sandbox, self.table = sandbox, table

    def write_table(self):
        path = self.sandbox.directory / "routes.yaml"
        upstream = {"bootstrap": list(self.sandbox.cluster.addresses.values())}
        path.write_text(yaml.safe_dump({"upstream": upstream} | self.table, sort_keys=False))
        return path

    def run(self, command, *options, status=0, **settings):
        path = self.write_table()
        result = kfanin(command, "-c", path, *options, cwd=self.sandbox.directory, **settings)
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def report(self, command, *options, status=0, **settings):
        report = json.loads(self.run(command, *options, "--json", status=status, **settings).stdout)
        assert report["ok"] == (status == 0)
        return report

    def report_with_interlude(self, command, options, progress, interlude):
        """Calls `interlude` once the command has shown this progress. It must then succeed."""
        argv = [BINARY, command, "-c", self.write_table(), *options, "--json"]
        with spawn(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as running:
            assert any(progress in line for line in running.stderr)
            interlude()
            output, errors = running.communicate()
        assert_no_sanitizer_report(errors)
        assert running.returncode == 0, output + errors
        return json.loads(output)


class Pilot(Commands):
    """`sources` are the companies' topics, `old` is the union's, and `topic` the virtual one."""

    def __init__(self, sandbox, companies=("spr", "ron"), source_partitions=1, **route):
        self.sources = sandbox.company_table(companies).create(partitions=source_partitions)
        super().__init__(sandbox, self.sources.route_table(**LIKE_KSQL | route))
        self.bootstrap, self.topic = sandbox.cluster.bootstrap, self.sources.topic
        self.old = sandbox.cluster.create_topic(sandbox.name("OS_XST"), OLD_PARTITIONS)
        self.group = sandbox.name("billing")
        self.queries = f"_confluent-ksql-{sandbox.prefix}query_*"

        columns = [debezium.optional("NUM_OS", "long"), debezium.optional("EMPRESA", "string")]
        key = {"type": "record", "name": "OsXstKey", "fields": columns}
        value = _as_ksql_names(debezium.envelope_schema("ignored"))
        value["fields"].append(debezium.optional("COD_EMPRESA", "int"))
        self._key_id = sandbox.registry.register(f"{self.old}-key", key)
        self._value_id = sandbox.registry.register(f"{self.old}-value", value)

    def query_group(self, company):
        return self.queries.replace("*", f"INSERTQUERY_{company}")

    def reframing(self, company):
        """For the key and the value: what replaces the source's frame, and what is appended."""
        name = bytes([2, 2 * len(company)]) + company.encode()
        code = bytes([2, 2 * (COMPANIES.index(company) + 1)])
        return {
            "key": (struct.pack(">bib", 0, self._key_id, 2), name),
            "value": (struct.pack(">bi", 0, self._value_id), code),
        }

    def as_old(self, record):
        """A source's record as the company's query writes it."""
        encoded = self.sources.encode(record)
        key, value = (
            side and before + side[5:] + after
            for side, (before, after) in zip(
                (encoded.key, encoded.value),
                self.reframing(self.sources.company_of(record)).values(),
                strict=True,
            )
        )
        partition = partition_of_key(key or b"", OLD_PARTITIONS)
        return record.replace(topic=self.old, key=key, value=value, partition=partition)

    def copy(self, records):
        """Does the queries' work on these records of the sources."""
        return produce(self.bootstrap, map(self.as_old, records))

    def verify(self, *options, status=0):
        arguments = ["--topic", self.topic, "--against", self.old, *options]
        return self.report("verify", *arguments, status=status)

    def cutover(self, *options, status=0):
        arguments = ["--topic", self.topic, "--group", self.group, *options]
        return self.report("cutover", *arguments, status=status)


def drain(bootstrap, group, topic):
    """The group reads to the end, and commits."""
    with Reader(bootstrap, group).subscribe(topic) as reader:
        records = reader.read_to_end()
        if records:
            reader.commit()
        return records


def stamps(records):
    """A record's timestamp identifies it on the sources, the old topic and the virtual one."""
    return collections.Counter(record.timestamp for record in records)


def said(report, text, kind="problems"):
    return any(text in line for line in report[kind])
