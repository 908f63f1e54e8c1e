"""Runs PostgreSQL, MySQL or MariaDB on a free loopback port, for tests and benchmarks.

Each server has its default settings, syncs included, and leads a process group of its own.
"""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Self

from brokers import HOST, POLL_S, START_TIMEOUT_S, TARGET, BrokerError, pick_free

PORTS = range(24000, 24999)
USER = "broker"
PASSWORD = "s3cret-word"
MYSQL_PACKAGES = ("mysql-server=9.6.0", "mysql-client=9.6.0")


class DatabaseError(BrokerError):
    """The server did not start, or refused a statement."""


class Database(ABC):
    """One server and its files. As a context manager it starts, and leaves only its log."""

    name: str
    scheme: str
    stop_signal = signal.SIGTERM
    process: subprocess.Popen[bytes]

    def __init__(self, label: str) -> None:
        (TARGET / "brokers").mkdir(parents=True, exist_ok=True)
        self.log = TARGET / "brokers" / f"{label}-{self.name}.log"
        self.log.write_bytes(b"")
        self.port = pick_free(PORTS, lambda port: [port])
        # On disk, and where the server's own account can reach it.
        self.folder = Path(tempfile.mkdtemp(prefix=f"junctionmq-{self.name}-", dir="/var/tmp"))
        self._account: str | None = None

    @abstractmethod
    def _initialize(self) -> None:
        """Makes the server's files."""

    @abstractmethod
    def _command(self) -> list[str]:
        """The command that runs the server in the foreground."""

    @abstractmethod
    def _client(self, database: str | None) -> list[str]:
        """The command that runs SQL from its input as the superuser, with tabs between values."""

    @abstractmethod
    def add_user(self, user: str) -> None:
        """Adds a user with no privileges, whose password is PASSWORD."""

    @abstractmethod
    def create(self, database: str) -> str:
        """Makes an empty database in which USER may do everything, and returns its URL."""

    @abstractmethod
    def inserted(self, database: str, table: str) -> int:
        """How many rows sessions that have ended have ever inserted into a table."""

    @abstractmethod
    def dump(self, database: str) -> bytes:
        """The statements that make a database's tables and rows."""

    def restore(self, dump: bytes, database: str) -> None:
        """Fills an empty database from a dump, so that USER may use it."""
        role = f"SET ROLE {USER};\n" if self.scheme == "postgres" else ""
        self.sql(role + dump.decode(), database)

    def __enter__(self) -> Self:
        try:
            self._initialize()
            self.start()
            self.add_user(USER)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(AttributeError, ProcessLookupError):
            self.process.send_signal(
                signal.SIGQUIT if self.scheme == "postgres" else signal.SIGKILL
            )
            self.process.wait()
        shutil.rmtree(self.folder)

    def url(self, database: str, user: str = USER, port: int | None = None) -> str:
        return f"{self.scheme}://{user}:{PASSWORD}@{HOST}:{port or self.port}/{database}"

    def sql(self, statements: str, database: str | None = None) -> list[list[str]]:
        """Runs statements as the superuser, and returns the rows that they give."""
        done = subprocess.run(
            self._client(database), input=statements.encode(), capture_output=True
        )
        if done.returncode != 0:
            raise DatabaseError(f"{self.name}: {done.stderr.decode(errors='replace')}")
        return [line.split("\t") for line in done.stdout.decode().split("\n")[:-1]]

    def drop(self, database: str) -> None:
        """Deletes a database, so that the server need not sync its files when it stops."""
        self.sql(f"DROP DATABASE {database}{' (FORCE)' if self.scheme == 'postgres' else ''}")

    def start(self) -> None:
        """Returns once the server answers."""
        self.process = self._spawn(self._command())
        deadline = time.monotonic() + START_TIMEOUT_S
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(DatabaseError):
                self.sql("SELECT 1")
                return
            time.sleep(10 * POLL_S)
        raise DatabaseError(f"{self.name} did not start; see {self.log}")

    def stop(self) -> None:
        """Shuts the server down without waiting for its clients."""
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    def _spawn(self, command: Sequence[object]) -> subprocess.Popen[bytes]:
        with self.log.open("ab") as log:
            return subprocess.Popen(
                list(map(str, command)),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                user=self._account,
                start_new_session=True,
            )

    def _run(self, *command: object) -> None:
        if self._spawn(command).wait() != 0:
            raise DatabaseError(f"{command[0]} failed; see {self.log}")


class Postgres(Database):
    """The newest that Debian's packages have installed."""

    name = scheme = "postgres"
    stop_signal = signal.SIGINT

    def _program(self, name: str) -> str:
        found = Path("/usr/lib/postgresql").glob("*/bin/postgres")
        newest = max(found, key=lambda path: int(path.parts[-3]), default=None)
        if newest is None:
            raise DatabaseError("PostgreSQL is not installed: apt-get install postgresql")
        return str(newest.with_name(name))

    def _initialize(self) -> None:
        if os.geteuid() == 0:  # It refuses to run as root.
            self._account = "nobody"
            shutil.chown(self.folder, self._account)
        logins = ["--username=postgres", "--auth-local=trust", "--auth-host=scram-sha-256"]
        self._run(self._program("initdb"), *logins, "--encoding=UTF8", "--locale=C", "-N", "data")

    def _command(self) -> list[str]:
        place = ["-h", HOST, "-p", str(self.port), "-k", str(self.folder)]
        return [self._program("postgres"), "-D", "data", *place]

    def _client(self, database: str | None) -> list[str]:
        place = ["-h", str(self.folder), "-p", str(self.port), "-U", "postgres"]
        form = ["-XAqt", "-F", "\t", "-v", "ON_ERROR_STOP=1"]
        name = f"dbname={database or 'postgres'} client_encoding=UTF8"
        return [self._program("psql"), *place, *form, name]

    def add_user(self, user: str) -> None:
        self.sql(f"CREATE USER {user} PASSWORD '{PASSWORD}'")

    def create(self, database: str) -> str:
        self.sql(f"CREATE DATABASE {database} OWNER {USER}")
        return self.url(database)

    def inserted(self, database: str, table: str) -> int:
        query = f"SELECT n_tup_ins FROM pg_stat_user_tables WHERE relname = '{table}'"
        return int(self.sql(query, database)[0][0])

    def dump(self, database: str) -> bytes:
        command = [self._program("pg_dump"), "--no-owner", "--dbname", self.url(database)]
        lines = subprocess.check_output(command).splitlines(keepends=True)
        # Older releases of psql do not know these commands.
        return b"".join(line for line in lines if not re.match(rb"\\(un)?restrict ", line))


class MySql(Database):
    """conda-forge's build, which is installed on first use."""

    name = scheme = "mysql"

    def _programs(self) -> tuple[str, str]:
        """The server and the client."""
        return str(_install_mysql() / "mysqld"), str(_install_mysql() / "mysql")

    def _files(self) -> list[str]:
        account = ["--user=root"] if os.geteuid() == 0 else []
        return ["--no-defaults", *account, f"--datadir={self.folder / 'data'}"]

    def _initialize(self) -> None:
        self._run(self._programs()[0], *self._files(), "--initialize-insecure")

    def _command(self) -> list[str]:
        place = [f"--bind-address={HOST}", f"--port={self.port}", f"--socket={self.folder}/socket"]
        return [self._programs()[0], *self._files(), *place, "--loose-mysqlx=OFF"]

    def _client(self, database: str | None) -> list[str]:
        place = [f"--socket={self.folder}/socket", "--user=root"]
        form = ["--batch", "--raw", "--skip-column-names", "--default-character-set=utf8mb4"]
        return [self._programs()[1], "--no-defaults", *place, *form, database or "mysql"]

    def add_user(self, user: str) -> None:
        self.sql(f"CREATE USER {user}@'{HOST}' IDENTIFIED BY '{PASSWORD}'")

    def create(self, database: str) -> str:
        self.sql(f"CREATE DATABASE {database}; GRANT ALL ON {database}.* TO {USER}@'{HOST}'")
        return self.url(database)

    def inserted(self, database: str, table: str) -> int:
        counts = "performance_schema.table_io_waits_summary_by_table"
        which = f"object_schema = '{database}' AND object_name = '{table}'"
        return int(self.sql(f"SELECT count_insert FROM {counts} WHERE {which}")[0][0])

    def dump(self, database: str) -> bytes:
        place = [f"--socket={self.folder}/socket", "--user=root"]
        form = ["--hex-blob", "--skip-comments", "--set-gtid-purged=OFF"]
        program = f"{self._programs()[1]}dump"
        return subprocess.check_output([program, "--no-defaults", *place, *form, database])


class MariaDb(MySql):
    """Debian's."""

    name = "mariadb"

    def _programs(self) -> tuple[str, str]:
        if not Path("/usr/sbin/mariadbd").exists():
            packages = "mariadb-server-core mariadb-client-core"
            raise DatabaseError(f"MariaDB is not installed: apt-get install {packages}")
        return "/usr/sbin/mariadbd", "mariadb"

    def _initialize(self) -> None:
        self._programs()
        logins = ["--auth-root-authentication-method=normal", "--skip-test-db"]
        self._run("mariadb-install-db", *self._files(), *logins, "--skip-name-resolve")


DATABASES: dict[str, type[Postgres | MySql]] = {it.name: it for it in (Postgres, MySql, MariaDb)}


@cache
def _install_mysql() -> Path:
    home = TARGET / "clients" / "mysql"
    installed = home / "installed"
    if not installed.exists() or installed.read_text() != " ".join(MYSQL_PACKAGES):
        if not shutil.which("micromamba"):
            raise DatabaseError("micromamba is missing, which installs MySQL from conda-forge")
        create = ["micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge"]
        subprocess.run([*create, "--prefix", str(home), *MYSQL_PACKAGES], check=True, stdout=2)
        installed.write_text(" ".join(MYSQL_PACKAGES))
    return home / "bin"
