"""The compose file and the OpenShift manifests, as far as they go without a container engine."""

import sys

import pytest
import yaml

from harness.cache import ROOT
from harness.companies import COMPANIES
from harness.process import Process, run
from harness.records import Reader

DOCKER = ROOT / "docker"
COMPOSE_TABLE = yaml.safe_load((DOCKER / "compose/table/routes.yaml").read_text())


@pytest.fixture(scope="module")
def services():
    path = DOCKER / "compose/compose.yaml"
    run(["docker-compose", "-f", path, "config", "--quiet"])
    return yaml.safe_load(path.read_text())["services"]


@pytest.fixture(scope="module")
def manifests():
    """By kind."""
    found = {}
    for manifest in yaml.safe_load_all(run(["kubectl", "kustomize", DOCKER / "openshift"])):
        found.setdefault(manifest["kind"], []).append(manifest)
    return found


@pytest.fixture(scope="module")
def openshift_table(manifests):
    return yaml.safe_load(manifests["ConfigMap"][0]["data"]["routes.yaml"])


def test_compose_publishes_the_ports_of_its_table_on_loopback(services):
    port = COMPOSE_TABLE["listen"]["port"]
    broker = int(services["kafka"]["environment"]["KAFKA_NODE_ID"])
    wanted = [port, port + 1 + broker, COMPOSE_TABLE["admin"]["port"]]
    assert services["kfanin"]["ports"] == [f"127.0.0.1:{n}:{n}" for n in wanted]
    upstream = [*COMPOSE_TABLE["upstream"]["bootstrap"], COMPOSE_TABLE["schema_registry"]["url"]]
    assert services["seed"]["command"][:2] == upstream


def companies_in(topic, proxy, sandbox):
    def seen():
        return {sandbox.decode.key(record)["empresa"] for record in reader.records}

    with Reader(proxy.bootstrap) as reader:
        reader.assign(topic).poll_until(lambda: len(seen()) >= len(COMPANIES), "nine companies")
        return seen()


def test_the_compose_table_serves_what_the_seed_writes(sandbox, services):
    prefix = services["seed"]["command"][2]
    routes = [
        route | {"topic": sandbox.name(route["topic"])}
        | {"source": route["source"].replace(prefix, sandbox.prefix)}
        for route in COMPOSE_TABLE["routes"]
    ]  # fmt: skip
    # As after a restart of the seed, some topics are there already.
    sandbox.company_table().create(COMPANIES[:2])
    arguments = [sandbox.cluster.address, sandbox.registry.url, sandbox.prefix]
    seed = Process(
        [sys.executable, "-u", DOCKER / "compose/seed.py", *arguments],
        sandbox.directory / "seed.log",
        {"PYTHONPATH": str(ROOT / "tests")},
    )
    try:
        seed.wait_until(lambda: "Writing" in seed.log, "the seed to start")
        proxy = sandbox.proxy(
            {key: COMPOSE_TABLE[key] for key in ("slots", "origins")},
            schema_registry={"url": sandbox.registry.url},
            ledger={"topic": sandbox.name(COMPOSE_TABLE["ledger"]["topic"])},
            routes=routes,
        )
        for route in routes:
            assert companies_in(route["topic"], proxy, sandbox) == set(COMPANIES)
    finally:
        seed.kill()


def test_every_name_that_the_table_advertises_has_a_passthrough_route(manifests, openshift_table):
    listen = openshift_table["listen"]
    brokers = [listen["sni_host"].format(id=broker) for broker in range(3)]
    routes = [route["spec"] for route in manifests["Route"]]
    assert {route["host"] for route in routes} == {listen["advertised_host"], *brokers}
    for route in routes:
        assert route["tls"]["termination"] == "passthrough"
        assert route["to"]["name"] == manifests["Service"][0]["metadata"]["name"]
        assert route["port"]["targetPort"] == "kafka"


def test_the_manifests_agree_with_each_other_and_with_the_table(manifests, openshift_table):
    (deployment,), (service,) = manifests["Deployment"], manifests["Service"]
    pod = deployment["spec"]["template"]
    (container,) = pod["spec"]["containers"]

    ports = {"kafka": openshift_table["listen"]["port"], "admin": openshift_table["admin"]["port"]}
    assert {port["name"]: port["containerPort"] for port in container["ports"]} == ports
    assert {port["targetPort"] for port in service["spec"]["ports"]} == set(ports)

    labels = pod["metadata"]["labels"]
    assert service["spec"]["selector"] == labels
    assert manifests["PodDisruptionBudget"][0]["spec"]["selector"]["matchLabels"] == labels
    monitor = manifests["ServiceMonitor"][0]["spec"]
    assert monitor["selector"]["matchLabels"] == service["metadata"]["labels"]

    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    assert f'"{mounts["table"]}/routes.yaml"]' in (DOCKER / "Dockerfile").read_text()
    assert openshift_table["listen"]["tls"]["cert"] == f"{mounts['tls']}/tls.crt"
    # A directory for each replica would give each its own offsets.
    assert list(openshift_table["ledger"]) == ["topic"]
