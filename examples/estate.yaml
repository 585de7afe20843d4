# yaml-language-server: $schema=../docs/route-table.schema.json
# Nine companies' databases: 235 source topics read as 33 tables, in place of 265 ksqlDB queries.
upstream:
  bootstrap: ["localhost:9092"]
schema_registry:
  url: http://localhost:8081

slots: 12
origins: # only ever append
  - {empresa: spr, cod_empresa: 1}
  - {empresa: ron, cod_empresa: 2}
  - {empresa: acr, cod_empresa: 3}
  - {empresa: mto, cod_empresa: 4}
  - {empresa: mts, cod_empresa: 5}
  - {empresa: toc, cod_empresa: 6}
  - {empresa: ser, cod_empresa: 7}
  - {empresa: pab, cod_empresa: 8}
  - {empresa: mgr, cod_empresa: 9}

x-with-company: &with-company
  value: {select: "*, $cod_empresa AS COD_EMPRESA"}

# A company's control topic announces changes to several tables. AFTER is null on a delete.
x-control: &control
  <<: *with-company
  source: "controle_conector_barit_{cod_empresa}"
  key: {select: "COALESCE(AFTER->CHAVE, BEFORE->CHAVE) AS CHAVE, $empresa AS empresa"}

routes:
  # The 27 replicated tables, each in four to nine companies. PDA, SERVICO, DESPACHANTE and
  # RETORNO_OS_TEC have their columns in another order in some of them, which needs no setting.
  - <<: *with-company
    topic: "xst.{table}"
    source: "oracle_source_xst_com_{empresa}.*.{table}"

  - <<: *control
    topic: xst.ATENDIMENTO_OCORRENCIA_ENCRD
    where: "COALESCE(AFTER->NOM_TABELA, BEFORE->NOM_TABELA) = 'ATENDIMENTO_OCORRENCIA_ENCRD'"
  - <<: *control
    topic: xst.PROJETO
    where: "COALESCE(AFTER->NOM_TABELA, BEFORE->NOM_TABELA) = 'PROJETO'"
  - <<: *control
    topic: xst.SGD_SIGOD
    where: "COALESCE(AFTER->NOM_TABELA, BEFORE->NOM_TABELA) = 'SGD_SIGOD'"
  - <<: *control
    topic: xst.ORDEM_SERVICO
    where: "COALESCE(AFTER->NOM_TABELA, BEFORE->NOM_TABELA) = 'ORDEM_SERVICO'"

  # Two streams that read another route. The second keeps the orders that were due within eight
  # hours of their record's timestamp.
  - topic: wfm_ordem_servico
    source: xst.ORDEM_SERVICO
  - topic: wfm_ordem_servico_turno
    source: wfm_ordem_servico
    where: >-
      UNIX_TIMESTAMP(COALESCE(AFTER->DTH_PREVISTA, BEFORE->DTH_PREVISTA))
        < UNIX_TIMESTAMP() + 28800000
