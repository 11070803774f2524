"""TLS, SASL and ACLs, against a real broker that demands them."""

import subprocess
import uuid
from types import SimpleNamespace

import pytest
from confluent_kafka import admin

from deploy.local_kafka import HOST, free_ports
from schemas.errors import TriagemError
from schemas.settings import KafkaSettings
from tests.support.commands import complaint_of, output_of, triagem, wait_until
from tests.support.kafka import Topics, documents
from worker.stream.client import connect

PASSWORD = "s3cret with spaces"


@pytest.fixture(scope="module")
def secured(start_kafka, tmp_path_factory):
    """Listeners for SASL over TLS and for mutual TLS. The plain one, with every right, is for the tests' own use."""
    folder, (sasl_port, mutual_port) = tmp_path_factory.mktemp("tls"), free_ports(2)
    request = f"openssl req -x509 -newkey rsa:2048 -days 2 -addext subjectAltName=IP:{HOST}"
    for name, protection in (("broker", "-nodes"), ("client", "-passout file:password")):
        (folder / "password").write_text(PASSWORD + "\n")
        command = f"{request} -subj /CN={name} {protection} -keyout {name}.key -out {name}.crt"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    (folder / "broker.pem").write_text((folder / "broker.key").read_text() + (folder / "broker.crt").read_text())
    modules = "org.apache.kafka.common.security"
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "client.crt",
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            f'{modules}.plain.PlainLoginModule required user_worker="{PASSWORD}" user_reader="{PASSWORD}" '
            f'user_least="{PASSWORD}";'
        ),
        "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": f"{modules}.scram.ScramLoginModule required;",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{modules}.scram.ScramLoginModule required;",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:worker;User:CN=client",
    }
    with start_kafka(settings, listeners={"SASL_SSL": sasl_port, "SSL": mutual_port}) as kafka:
        operator = admin.AdminClient({"bootstrap.servers": kafka.brokers, "log_level": 0})
        for mechanism in (admin.ScramMechanism.SCRAM_SHA_256, admin.ScramMechanism.SCRAM_SHA_512):
            account = admin.UserScramCredentialUpsertion(
                "worker", admin.ScramCredentialInfo(mechanism, 4096), PASSWORD.encode()
            )
            operator.alter_user_scram_credentials([account])["worker"].result()
        rule = (
            admin.ResourcePatternType.LITERAL,
            "User:reader",
            "*",
            admin.AclOperation.READ,
            admin.AclPermissionType.ALLOW,
        )
        rules = [admin.AclBinding(kind, "*", *rule) for kind in (admin.ResourceType.TOPIC, admin.ResourceType.GROUP)]
        for created in operator.create_acls(rules).values():
            created.result()
        yield SimpleNamespace(
            operator=operator,
            plain=kafka.brokers,
            sasl=f"{HOST}:{sasl_port}",
            mutual=f"{HOST}:{mutual_port}",
            folder=folder,
        )


@pytest.fixture
def topics(secured):
    return Topics(secured.plain, uuid.uuid4().hex).create()


def login(secured, client, user="worker", password=PASSWORD):
    settings = {"CLIENT": client, "SASL_USERNAME": user, "SASL_PASSWORD": password, "BROKERS": secured.sasl}
    return {
        f"TRIAGEM_{name}": str(value)
        for name, value in (settings | {"TLS_CA_FILE": secured.folder / "broker.crt"}).items()
    }


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "mutual TLS"])
def test_each_way_of_logging_in(secured, topics, client_name, mechanism):
    folder = secured.folder
    sasl = {
        "brokers": secured.sasl,
        "sasl_mechanism": mechanism,
        "sasl_username": "worker",
        "sasl_password_file": folder / "password",
    }
    mutual = {
        "brokers": secured.mutual,
        "tls_cert_file": folder / "client.crt",
        "tls_key_file": folder / "client.key",
        "tls_key_password": PASSWORD,
    }
    settings = KafkaSettings(
        client=client_name, tls_ca_file=folder / "broker.crt", **(mutual if "TLS" in mechanism else sasl)
    )
    assert wait_until(lambda: topics.raw in connect(settings).topics())


def test_a_broker_that_is_not_trusted_is_refused(secured, client_name):
    settings = KafkaSettings(brokers=secured.sasl, client=client_name, sasl_username="worker", sasl_password=PASSWORD)
    with pytest.raises(TriagemError, match=r"(?i)certificate"):
        connect(settings).topics()


def test_every_command_works_behind_a_login(secured, topics, workers, sample_volume, client_name):
    environment = login(secured, client_name)
    output_of("send", "-", "--topic", topics.raw, stdin=documents(1)[0][1], env=environment)
    worker = workers.start(sample_volume, topics, "--brokers", secured.sasl, env=environment)
    topics.wait_for_commit(1, worker)
    assert b'"id":"d0"' in output_of(
        "tail", "--topic", topics.labelled, "--from-beginning", "--count=1", env=environment
    )
    repair = ["--bundles", sample_volume, *topics.options(with_group=False), "--brokers", secured.sasl]
    assert output_of("relabel", *repair, "--since", "2020-01-01", env=environment).startswith(b"Wrote 1 events")
    assert output_of("replay", *repair, env=environment).startswith(b"Wrote 0 events")
    assert PASSWORD not in worker.logs()


def allow(secured, operation, kind, name, pattern="LITERAL"):
    resource = admin.ResourceType[kind], name, admin.ResourcePatternType[pattern]
    rule = admin.AclBinding(*resource, "User:least", "*", admin.AclOperation[operation], admin.AclPermissionType.ALLOW)
    secured.operator.create_acls([rule])[rule].result()


def test_the_rights_that_the_manual_names_are_enough(secured, topics, workers, sample_volume, setup):
    environment = login(secured, "kafka-python" if "python" in setup else "confluent", user="least")
    allow(secured, "READ", "TOPIC", topics.raw)
    allow(secured, "READ", "GROUP", topics.group)
    allow(secured, "WRITE", "TOPIC", topics.labelled)
    allow(secured, "WRITE", "TOPIC", topics.dead)
    if "exactly" in setup:
        allow(secured, "WRITE", "TRANSACTIONAL_ID", topics.group, "PREFIXED")
    topics.send([*documents(3), (None, b"[]")])
    worker = workers.start(sample_volume, topics, "--brokers", secured.sasl, setup, env=environment)
    topics.wait_for_commit(4, worker)
    worker.wait_for(lambda: worker.status("/readyz") == 200 and None not in topics.offsets(absent=None).values())

    allow(secured, "READ", "TOPIC", topics.dead)
    repair = ["--bundles", sample_volume, *topics.options(with_group=False), "--brokers", secured.sasl]
    assert output_of("relabel", *repair, "--since", "2020-01-01", env=environment).startswith(b"Wrote 3 events")
    assert output_of("replay", *repair, env=environment).endswith(b"not_an_object 1.\n")
    result = triagem("tail", "--topic", topics.raw, "--from-beginning", "--count=4", env=environment)
    assert (result.returncode, result.stdout.count(b"\n"), result.stderr) == (0, 4, b"")


def test_a_wrong_password_is_named_and_not_shown(secured, topics, client_name):
    result = triagem("tail", "--topic", topics.raw, env=login(secured, client_name, password="not the one"))
    assert result.returncode == 1
    (line,) = result.stderr.decode().splitlines()
    assert "authentication" in line.lower()
    assert "not the one" not in line


@pytest.mark.parametrize("setup", ["confluent at-least-once", "confluent exactly-once", "kafka-python at-least-once"])
def test_a_denied_write_holds_the_offsets(secured, topics, sample_volume, setup):
    client, delivery = setup.split()
    topics.send(documents(5))
    command = ["run", "--bundles", sample_volume, *topics.options(), "--brokers", secured.sasl, "--delivery", delivery]
    environment = login(secured, client, user="reader")
    assert f"may not write the topic {topics.labelled}" in complaint_of(*command, "--dry-run", env=environment)
    assert "authoriz" in complaint_of(*command, env=environment).lower()
    assert (topics.committed(), topics.read(topics.dead)) == (0, [])
