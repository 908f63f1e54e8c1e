"""Makes the samples of the current format in a new folder. Those of a released format never change.

usage: scripts/test formats make format-N

It needs `unshare` and `ip`: under a made-up host name, on loopback alone, nothing of this machine
gets into the files.
"""

import gzip
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import contents
from brokers import JunctionMQ, binary, java_classpath
from databases import MySql, Postgres

SHELL = 'ip link set lo up && hostname sample && exec "$@"'


def make_folder(classpath, data):
    with JunctionMQ("formats") as broker:
        _open = contents.write(broker, classpath, "early")
        broker.finish()
        # A broker that is short of room compacts even its newest segments.
        broker.flags = ["--min-free-disk", "1000000GiB"]
        broker.start()
        broker.wait_until(lambda: any(broker.data.glob("*.pack")), "compact its log")
        broker.finish()
        broker.flags = []
        shutil.copytree(
            broker.data, data, ignore=shutil.ignore_patterns("*-tmp", "*.run", "reserve")
        )
        # Only the log is taken from here on, as if no later checkpoint had been written.
        for write_late in (False, True):
            broker.start()
            if write_late:
                _open = contents.write(broker, classpath, "late")
                broker.kill()
            else:
                broker.finish()
            shutil.copy(max(broker.data.glob("*.log")), data)
    # A segment on a nearly full disk has no room set aside either.
    for segment in data.glob("*.log"):
        used = len(segment.read_bytes().rstrip(b"\0"))
        os.truncate(segment, min(segment.stat().st_size, used + 4096))


def archive(data, path):
    def anonymous(entry):
        return entry.replace(mtime=0, uid=0, gid=0, uname="", gname="", deep=False)

    with gzip.GzipFile(path, "wb", mtime=0) as file, tarfile.open(None, "w", file) as tar:
        tar.add(data, "data", filter=anonymous)


def dump(kind, data, path):
    copy = shutil.copytree(data, data.with_name("copy"))
    with kind("formats") as server:
        store = [binary("debug"), "store", "import", "--data", copy, "--store", server.create("mq")]
        renamed = ["unshare", "-ru", "sh", "-c", 'hostname sample && exec "$@"', "sh"]
        subprocess.run([*renamed, *store], check=True)
        path.write_bytes(gzip.compress(server.dump("mq"), mtime=0))
    shutil.rmtree(copy)


def main():
    if sys.argv[1] == "--confined":
        return make_folder(sys.argv[2], Path(sys.argv[3]))
    folder, classpath = Path(sys.argv[1]), java_classpath("tests/clients/formats")
    folder.mkdir()
    data = folder / "data"
    confined = ["unshare", "-rnu", "sh", "-c", SHELL, "sh", sys.executable, __file__, "--confined"]
    subprocess.run([*confined, classpath, data], check=True)
    archive(data, folder / "data.tar.gz")
    for kind in (Postgres, MySql):
        dump(kind, data, folder / f"{kind.name}.sql.gz")
    shutil.rmtree(data)


if __name__ == "__main__":
    main()
