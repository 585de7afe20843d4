# yaml-language-server: $schema=../docs/route-table.schema.json
# One table of three companies, read as one topic through localhost:19092.
upstream:
  bootstrap: ["localhost:9092"]
schema_registry:
  url: http://localhost:8081

slots: 12 # room for nine more companies; changing it later renumbers partitions
origins: # only ever append
  - {empresa: spr}
  - {empresa: ron}
  - {empresa: ac}

routes:
  - topic: barramento.despacho.despacho-os
    source: "oracle_source_xst_com_{empresa}.*.DESPACHO_OS"
