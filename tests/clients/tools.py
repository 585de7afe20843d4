"""Kafka's own command-line tools, all run in one JVM."""

from typing import NamedTuple

from clients.driver import Guest

MAINS = {
    "kafka-topics": "TopicCommand",
    "kafka-configs": "ConfigCommand",
    "kafka-console-consumer": "consumer.ConsoleConsumer",
    "kafka-console-producer": "ConsoleProducer",
    "kafka-consumer-groups": "consumer.group.ConsumerGroupCommand",
    "kafka-get-offsets": "GetOffsetShell",
    "kafka-broker-api-versions": "BrokerApiVersionsCommand",
}


class Result(NamedTuple):
    status: int
    output: str
    errors: str


class Tools:
    def __init__(self, driver):
        self._guest = Guest(driver, "Tool", "")

    def attempt(self, tool, bootstrap, arguments, stdin=""):
        """`arguments` is split at spaces."""
        words = ["--bootstrap-server", bootstrap, *arguments.split()]
        main = f"org.apache.kafka.tools.{MAINS[tool]}"
        return Result(**self._guest.call("run", main=main, arguments=words, input=stdin))

    def run(self, tool, bootstrap, arguments, stdin=""):
        """The output of a run that succeeds. Some tools report a failure only in words."""
        result = self.attempt(tool, bootstrap, arguments, stdin)
        assert result.status == 0, result
        assert "Error" not in result.output, result
        return result.output

    def groups(self, bootstrap, group, arguments):
        """The table that kafka-consumer-groups prints, as a dictionary per row."""
        output = self.run("kafka-consumer-groups", bootstrap, f"--group {group} {arguments}")
        rows = [line.split() for line in output.splitlines() if line.startswith(("GROUP", group))]
        return [dict(zip(rows[0], row, strict=False)) for row in rows if row != rows[0]]
