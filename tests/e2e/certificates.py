"""Certificates made at test time, and clusters that use them."""

import ssl
import subprocess

LOOPBACK = "IP:127.0.0.1,IP:::1,DNS:localhost"


class Authority:
    def __init__(self, directory):
        directory.mkdir()
        self.directory = directory
        self.ca, self.key = self.make("ca", f"/CN={directory.name}")

    def make(self, name, subject, *options):
        cert, key = self.directory / f"{name}.pem", self.directory / f"{name}.key"
        new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", key]
        command = ["openssl", "req", "-x509", *new_key, "-out", cert, "-subj", subject, *options]
        subprocess.run(command, check=True, capture_output=True)
        return cert, key

    def issue(self, name, hosts=LOOPBACK, unit="tideline", usage="serverAuth,clientAuth"):
        """Returns the certificate's file and the key's, which replace those of the same name."""
        return self.make(
            name,
            f"/OU={unit}/CN={name}" if unit else f"/CN={name}",
            *("-CA", self.ca, "-CAkey", self.key),
            *("-addext", "basicConstraints=CA:FALSE"),
            *("-addext", f"subjectAltName={hosts}"),
            *("-addext", f"extendedKeyUsage={usage}"),
        )

    def flags(self, name, **traits):
        """Those of `tideline serve`, with a new certificate."""
        cert, key = self.issue(name, **traits)
        return ["--tls-cert", str(cert), "--tls-key", str(key), "--tls-ca", str(self.ca)]

    def client(self):
        context = ssl.create_default_context(cafile=self.ca)
        # From 3.13, Python would ask for extensions that Tideline's clients must do without.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context

    def secure(self, cluster, **traits):
        """Puts a cluster that has not started under TLS. Its certificates are node0, node1, ..."""
        for i, node in enumerate(cluster.nodes):
            node.command += self.flags(f"node{i}", **traits)
            node.tls = self.client()
        return cluster
