"""Every build must open the samples of every format, and find all that contents.py put in them."""

import gzip
import subprocess
from pathlib import Path

import pytest

pytest.register_assert_rewrite("contents")

import contents  # noqa: E402
from brokers import JunctionMQ, java_classpath  # noqa: E402
from databases import DATABASES  # noqa: E402

pytestmark = [pytest.mark.parametrize("version", ["format-1"]), pytest.mark.timeout(600)]


@pytest.fixture
def samples(version):
    return Path(__file__).with_name(version)


@pytest.fixture(scope="session")
def classpath():
    return java_classpath("tests/clients/formats")


def test_the_data_folder_opens_whole(samples, classpath):
    broker = JunctionMQ("formats")
    subprocess.run(["tar", "-xzf", samples / "data.tar.gz", "-C", broker.folder], check=True)
    with broker:
        contents.check(broker, classpath)
        broker.finish()
        subprocess.run([broker.binary, "check", "--data", broker.data], check=True)


@pytest.mark.parametrize("kind", ["postgres", "mysql"])
def test_the_sql_dump_opens_whole(samples, classpath, kind):
    with DATABASES[kind]("formats") as server:
        broker = JunctionMQ(f"formats-{kind}")
        broker.flags = ["--store", server.create("mq")]
        server.restore(gzip.decompress((samples / f"{kind}.sql.gz").read_bytes()), "mq")
        with broker:
            contents.check(broker, classpath)
            broker.finish()
