# yaml-language-server: $schema=../docs/route-table.schema.json
# Agents that publish a trigger-fed stage table as lines of plain text, with no key.
upstream:
  bootstrap: ["localhost:9092"]

slots: 6
origins:
  - {site: north}
  - {site: south}

routes:
  # Values pass untouched. A null key stays null, and the record gains the header `site`.
  - topic: stage.events
    source: "stage_events_{site}"
    key: {format: string}
    value: {format: string}
