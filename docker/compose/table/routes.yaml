# yaml-language-server: $schema=../../../docs/route-table.schema.json
# The proxy reloads this file when it changes.
upstream:
  bootstrap: ["kafka:9092"]
schema_registry:
  url: http://registry:8081
listen: {host: 0.0.0.0, port: 19092, advertised_host: localhost}
admin: {host: 0.0.0.0, port: 9464}
ledger: {topic: kfanin-ledger}

slots: 12
origins:
  - {empresa: spr}
  - {empresa: ron}
  - {empresa: acr}
  - {empresa: mto}
  - {empresa: mts}
  - {empresa: toc}
  - {empresa: ser}
  - {empresa: pab}
  - {empresa: mgr}

routes:
  - topic: barramento.despacho.despacho-os
    source: "oracle_source_xst_com_{empresa}.*.DESPACHO_OS"
  - topic: barramento.despacho.despacho-os.merged
    source: "oracle_source_xst_com_{empresa}.*.DESPACHO_OS"
    layout: merge
    partitions: 1
