"""GSSAPI with a real KDC. Clients know the proxy by a name that no broker has."""

import pytest

from clients.plugin import running_drivers
from core.plain import PlainTopics
from harness import kcat
from harness.brokers import PATIENT
from harness.ports import HOST, PortBlock, is_listening
from harness.process import Process, run
from harness.records import by_partition

REALM = "KFANIN.TEST"
PROXY_HOST = "localhost"
KERBEROS_MODULE = "com.sun.security.auth.module.Krb5LoginModule"
PLAIN_MODULE = "org.apache.kafka.common.security.plain.PlainLoginModule"

# For the KDC and its clients alike. Nothing is looked up in DNS.
CONFIG = """\
[libdefaults]
default_realm = {realm}
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
qualify_shortname = ""
udp_preference_limit = 1

[realms]
{realm} = {{
    kdc = {address}
    kdc_listen = {address}
    kdc_tcp_listen = {address}
    database_name = {directory}/principals
    key_stash_file = {directory}/stash
}}
"""


@pytest.fixture(scope="module")
def realm(module_sandbox):
    """A running KDC's directory. broker.keytab has keys for the broker's host and the proxy's."""
    directory = module_sandbox.directory
    config, ports = directory / "krb5.conf", PortBlock()
    config.write_text(CONFIG.format(realm=REALM, address=f"{HOST}:{ports[0]}", directory=directory))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KRB5_CONFIG", str(config))
        patch.setenv("KRB5_KDC_PROFILE", str(config))
        patch.setenv("KRB5CCNAME", str(directory / "tickets"))
        patch.setenv("JAVA_TOOL_OPTIONS", f"-Djava.security.krb5.conf={config}", prepend=" ")
        run(["/usr/sbin/kdb5_util", "create", "-s", "-P", "master-secret"])
        owners = {f"kafka/{HOST}": "broker", f"kafka/{PROXY_HOST}": "broker", "reader": "reader"}
        for principal, owner in owners.items():
            run(["/usr/sbin/kadmin.local", "addprinc", "-randkey", principal])
            run(["/usr/sbin/kadmin.local", "ktadd", "-k", directory / f"{owner}.keytab", principal])
        kdc = Process(["/usr/sbin/krb5kdc", "-n"], directory / "kdc.log")
        kdc.wait_until(lambda: is_listening(ports[0]), "the KDC to start")
        yield directory
        kdc.kill()
    ports.close()


@pytest.fixture(scope="module")
def drivers(realm, tmp_path_factory):
    """A JVM learns of the realm only as it starts, so the worker's shared one won't do."""
    yield from running_drivers(tmp_path_factory)


def keytab_login(keytab, principal):
    return (
        f'{KERBEROS_MODULE} required useKeyTab=true storeKey=true keyTab="{keytab}"'
        f' principal="{principal}@{REALM}";'
    )


@pytest.fixture(scope="module")
def topics(module_sandbox, realm):
    """The listener USUAL logs in under the broker's host name, and PROXIED under the proxy's."""
    hosts = {"USUAL": HOST, "PROXIED": PROXY_HOST}
    settings = PATIENT | {
        "sasl.enabled.mechanisms": "GSSAPI,PLAIN",
        "sasl.kerberos.service.name": "kafka",
    }
    for listener, host in hosts.items():
        prefix = f"listener.name.{listener.lower()}"
        settings |= {
            f"{prefix}.gssapi.sasl.jaas.config": keytab_login(
                realm / "broker.keytab", f"kafka/{host}"
            ),
            f"{prefix}.plain.sasl.jaas.config": f'{PLAIN_MODULE} required user_proxy="secret";',
        }
    topics = PlainTopics(module_sandbox)
    topics.cluster = module_sandbox.private_cluster(
        settings=settings, listeners=dict.fromkeys(hosts, "SASL_PLAINTEXT")
    )
    topics.create().write(2)
    return topics


def serve(topics, listener):
    upstream = {
        "bootstrap": topics.cluster.listener_address(listener),
        "sasl": {"mechanism": "PLAIN", "username": "proxy", "password": "secret"},
    }
    proxy = topics.serve(upstream=upstream, listen={"advertised_host": PROXY_HOST})
    return f"{PROXY_HOST}:{proxy.port}"


def java_consumer(clients, realm, topics, listener):
    config = {
        "security.protocol": "SASL_PLAINTEXT",
        "sasl.mechanism": "GSSAPI",
        "sasl.kerberos.service.name": "kafka",
        "sasl.jaas.config": keytab_login(realm / "reader.keytab", "reader"),
    }
    bootstrap = serve(topics, listener)
    return clients.consumer("java4", bootstrap, group="java", topics=[topics.topic], config=config)


def test_a_java_group_reads_with_a_keytab(clients, realm, topics):
    consumer = java_consumer(clients, realm, topics, "PROXIED")

    assert by_partition(consumer.take(len(topics.written))) == topics.union()


def test_librdkafka_reads_with_a_ticket(realm, topics, tmp_path, monkeypatch):
    run(["kinit", "-k", "-t", realm / "reader.keytab", "reader"])
    (tmp_path / "kcat.conf").write_text(
        "security.protocol=SASL_PLAINTEXT\n"
        "sasl.mechanism=GSSAPI\n"
        "sasl.kerberos.min.time.before.relogin=0\n"
        "broker.address.family=v4\n"
    )
    monkeypatch.setenv("KCAT_CONFIG", str(tmp_path / "kcat.conf"))

    assert kcat.read_all(serve(topics, "PROXIED"), topics.topic) == topics.union()


def test_the_proxys_principal_in_a_brokers_keytab_is_not_enough(clients, realm, topics):
    consumer = java_consumer(clients, realm, topics, "USUAL")

    consumer.wait(lambda: consumer.errors or consumer.records, "an answer")

    assert consumer.records == []
    assert "invalid credentials with SASL mechanism GSSAPI" in str(consumer.errors[0])
