# yaml-language-server: $schema=../docs/route-table.schema.json
# Three JDBC source connectors that write JSON with string keys. No schema registry is needed.
upstream:
  bootstrap: ["localhost:9092"]

slots: 6
origins:
  - {channel: online}
  - {channel: merchant}
  - {channel: atm}

routes:
  # The key 42 becomes atm:42, and the value gains the channel.
  - topic: movements
    source: "jdbc_movements_{channel}"
    key: {format: string}
    value: {format: json, select: "*, $channel AS channel"}

  - topic: movements.large
    source: movements
    where: "amount >= 1000"
