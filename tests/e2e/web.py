"""Nodes with an HTTP port, and what reads it: a client, a parser of metrics, and Chromium."""

import base64
import collections
import contextlib
import json
import os
import re
import shutil
from http.client import HTTPConnection, HTTPSConnection

from cluster import eventually
from rpc import PATIENCE_S
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

Answer = collections.namedtuple("Answer", "status headers text")

# A name that would be markup, or break out of a label or a string, if it were not kept as text.
AWKWARD = "<img src=x onerror=\"document.title='x'\">\\\n&amp;é'}"


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def with_http(cluster):
    """Gives each node of a cluster that is not yet started an `http_address`, and starts it."""
    for node in cluster.nodes:
        node.http_address = cluster.reserve_address()
        node.command += ["--http", node.http_address]
        node.start()
    for node in cluster.nodes:
        eventually(lambda: get(node, "/health").status == 200, "every node to know the leader")
    eventually(lambda: any(get(node, "/leader").status == 200 for node in cluster.nodes))
    return cluster


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def ask(connection, path, method="GET", authorization=None):
    headers = {} if authorization is None else {"Authorization": authorization}
    connection.request(method, path, headers=headers)
    response = connection.getresponse()
    return Answer(response.status, response.headers, response.read().decode())


def connect(node):
    if node.tls is None:
        return contextlib.closing(HTTPConnection(node.http_address, timeout=PATIENCE_S))
    return contextlib.closing(
        HTTPSConnection(node.http_address, timeout=PATIENCE_S, context=node.tls)
    )


def get(node, path, **options):
    with connect(node) as connection:
        return ask(connection, path, **options)


def catalog(node):
    return json.loads(get(node, "/status.json").text)["catalog"]


class Metrics:
    def __init__(self, node):
        self.text = get(node, "/metrics").text
        self.samples = collections.defaultdict(list)
        for name, labels, value in re.findall(r"^tideline_(\w+)(.*) (\S+)$", self.text, re.M):
            pairs = re.findall(r'(\w+)=("(?:[^"\\]|\\.)*")', labels)
            self.samples[name].append(({k: json.loads(v) for k, v in pairs}, json.loads(value)))

    def __call__(self, metric, **wanted):
        """The value of the one sample that has these labels, or None."""
        found = [v for labels, v in self.samples[metric] if wanted.items() <= labels.items()]
        assert len(found) <= 1, found
        return found[0] if found else None


def run_all(connection, statements):
    for request in [connection.send("sql", statement) for statement in statements]:
        connection.result(request)


def program(name):
    path = shutil.which(name)
    assert path is not None, f"{name} is missing: run scripts/test"
    return path


@contextlib.contextmanager
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync disable-dev-shm-usage hide-scrollbars"
    for flag in flags.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service(program("chromedriver")), options=options) as browser:
        yield browser


def emulate(browser, width, scheme="light", height=900, scale=1):
    window = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", window)
    feature = {"name": "prefers-color-scheme", "value": scheme}
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [feature]})
