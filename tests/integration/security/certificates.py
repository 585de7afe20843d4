"""A certificate authority for one test run."""

import datetime
import ipaddress
import itertools
import ssl

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from harness.ports import HOST

PEM = serialization.Encoding.PEM


def _alternative_name(name):
    return x509.IPAddress(ipaddress.ip_address(name)) if name == HOST else x509.DNSName(name)


def _certificate(subject, key, issuer, issuer_key, extension, days):
    now = datetime.datetime.now(datetime.UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(x509.Name.from_rfc4514_string(subject))
        .issuer_name(x509.Name.from_rfc4514_string(issuer))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(days=2))
        .not_valid_after(now + datetime.timedelta(days=days))
        .add_extension(extension, critical=False)
        .sign(issuer_key, hashes.SHA256())
        .public_bytes(PEM)
    )


class Authority:
    """`ca` is the path of its own certificate."""

    def __init__(self, directory, name="authority"):
        self._directory = directory / name
        self._directory.mkdir()
        self._subject = f"CN={name}"
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._numbers = itertools.count()
        is_ca = x509.BasicConstraints(ca=True, path_length=None)
        own = _certificate(self._subject, self._key, self._subject, self._key, is_ca, 90)
        self.ca = self._write("ca", own)

    def issue(self, subject="CN=server", names=(HOST,), days=90, password=None):
        """The `cert` and `key` of a route table's `tls` section, as paths."""
        key = ec.generate_private_key(ec.SECP256R1())
        hosts = x509.SubjectAlternativeName(list(map(_alternative_name, names)))
        encryption = (
            serialization.BestAvailableEncryption(password.encode())
            if password
            else serialization.NoEncryption()
        )
        return {
            "cert": self._write(
                "cert", _certificate(subject, key, self._subject, self._key, hosts, days)
            ),
            "key": self._write(
                "key", key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, encryption)
            ),
        }

    def trusting(self, identity=None):
        """For a client that trusts this authority, and shows `identity` if given."""
        context = ssl.create_default_context(cafile=self.ca)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if identity:
            context.load_cert_chain(identity["cert"], identity["key"])
        return context

    def librdkafka(self, identity=None):
        """The same, as librdkafka's settings."""
        config = {"security.protocol": "SSL", "ssl.ca.location": self.ca}
        if identity:
            config["ssl.certificate.location"] = identity["cert"]
            config["ssl.key.location"] = identity["key"]
        return config

    def _write(self, kind, text):
        path = self._directory / f"{kind}-{next(self._numbers)}.pem"
        path.write_bytes(text)
        return str(path)
