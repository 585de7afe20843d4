# yaml-language-server: $schema=../../docs/route-table.schema.json
upstream:
  bootstrap: ["my-cluster-kafka-bootstrap:9092"]
schema_registry:
  url: http://schema-registry:8081

listen:
  host: 0.0.0.0
  port: 19092
  threads: 2 # the default would count the node's CPUs
  tls: {cert: /etc/kfanin-tls/tls.crt, key: /etc/kfanin-tls/tls.key}
  # The hosts of passthrough.yaml, on the router's port.
  advertised_host: kfanin.apps.example.com
  sni_host: "kfanin-{id}.apps.example.com"
  advertised_port: 443
admin: {host: 0.0.0.0, port: 9464}
ledger: {topic: kfanin-ledger} # so that all replicas give merged topics the same offsets
log: {format: json}

slots: 12
origins: # only ever append
  - {empresa: spr}
  - {empresa: ron}
  - {empresa: acr}

routes:
  - topic: barramento.despacho.despacho-os
    source: "oracle_source_xst_com_{empresa}.*.DESPACHO_OS"
