import json
import os
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor

import django
import pytest
from django.conf import settings
from fenceline import LockClient
from fenceline.django import start_job
from testbed import ROOT, Bridge

for variable in [name for name in os.environ if name.startswith(("FENCELINE_", "PG"))]:
    del os.environ[variable]

settings.configure(
    INSTALLED_APPS=["fenceline.django", "shop"],
    DATABASES={
        "default": {"ENGINE": "django.db.backends.postgresql", "NAME": "postgres", "ATOMIC_REQUESTS": True},
        "other": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"},
    },
    ROOT_URLCONF="shop.views",
    ALLOWED_HOSTS=["testserver"],
    SECRET_KEY="only for tests",
)
django.setup()

POSTGRES = """
const { Postgres } = await import("./dist/test/framework/postgres.js");
const { user, password, port } = await Postgres.start();
console.log(JSON.stringify({ HOST: "127.0.0.1", PORT: port, USER: user, PASSWORD: password }));
process.stdin.on("end", () => process.exit()).resume();
"""


@pytest.fixture(scope="session")
def testbed():
    with Bridge() as bridge:
        yield bridge.root


@pytest.fixture(scope="session")
def redis_url(testbed):
    return testbed.redis()["url"]


@pytest.fixture(scope="session")
def gateway(testbed, redis_url):
    gateway = testbed.gateway(redis_url)
    gateway.granting()
    return gateway


@pytest.fixture(scope="session")
def address(gateway):
    os.environ["FENCELINE_ADDRESS"] = gateway["address"]
    return gateway["address"]


@pytest.fixture(scope="session")
def tls_gateway(testbed, redis_url, gateway):
    """The variables that reach it."""
    files = testbed.certificates()
    flags = ["--tls-cert", files["server"]["certFile"], "--tls-key", files["server"]["keyFile"]]
    secure = testbed.gateway(redis_url, {"args": flags})
    secure.granting()
    return {"FENCELINE_ADDRESS": secure["address"].replace("127.0.0.1", "localhost"), "FENCELINE_CA": files["caFile"]}


@pytest.fixture(scope="session")
def postgres():
    from django.db import connection
    from shop.models import Order, Product

    command = ["node", "--input-type=module", "--eval", POSTGRES]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        settings.DATABASES["default"].update(json.loads(server.stdout.readline()))
        with connection.schema_editor() as editor:
            editor.create_model(Product)
            editor.create_model(Order)
        yield
        connection.close()


@pytest.fixture(autouse=True)
def own_job():
    yield
    start_job()


@pytest.fixture
def locks(address):
    with LockClient(address) as client:
        yield client


@pytest.fixture
def link(testbed, address):
    return testbed.proxy(address)


@pytest.fixture
def name():
    return f"lock:{uuid.uuid4()}"


@pytest.fixture
def threads():
    with ThreadPoolExecutor(8) as pool:
        yield pool
