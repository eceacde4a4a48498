"""Real servers on loopback, each started by the test that needs it."""

import glob
import itertools
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pymysql
import pytest

from support.quick import skip_if_quick

# Neither database runs as root.
USER = "nobody" if os.geteuid() == 0 else None
SYSTEM_PATH = os.environ["PATH"] + ":/usr/sbin"
_numbers = itertools.count()
POSTGRES_RELEASES = ["installed", "newest"]


def unique(prefix):
    return f"{prefix}{next(_numbers)}"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while True:
        try:
            if result := condition():
                return result
        except (OSError, psycopg.OperationalError, pymysql.OperationalError):
            if time.monotonic() > deadline:
                raise
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)


@contextmanager
def data_folder():
    skip_if_quick()
    with tempfile.TemporaryDirectory() as folder:
        if USER:
            shutil.chown(folder, USER)
        yield Path(folder)


@contextmanager
def running(*arguments, stop_with=15, **options):
    skip_if_quick()
    process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    try:
        yield process
    finally:
        process.send_signal(stop_with)
        process.wait(60)


def postgres_programs(with_pgvector=False):
    places = [os.environ.get("POSTGRES_BIN"), *glob.glob("/usr/lib/postgresql/*/bin")]
    if with_pgvector:
        places.insert(0, os.environ.get("PGVECTOR_BIN"))
    if on_path := shutil.which("initdb"):
        places.append(Path(on_path).resolve().parent)
    for place in (Path(place) for place in places if place and Path(place, "initdb").exists()):
        if not with_pgvector:
            return place
        share = subprocess.check_output([place / "pg_config", "--sharedir"], text=True).strip()
        if Path(share, "extension/vector.control").exists():
            return place
    pytest.skip(
        "PostgreSQL with pgvector is not installed" if with_pgvector else "PostgreSQL is not installed"
    )


def programs_of(release):
    """One of POSTGRES_RELEASES."""
    if release == "installed":
        return postgres_programs()
    return Path(os.environ.get("PGVECTOR_BIN") or pytest.skip("PGVECTOR_BIN names no second PostgreSQL"))


class Postgres:
    def __init__(self, programs, folder):
        self.programs, self.folder, self.port = programs, folder, free_port()

    def run(self, program, *arguments):
        subprocess.run(
            [self.programs / program, *arguments], user=USER, cwd="/", check=True, capture_output=True
        )

    @contextmanager
    def serving(self, *settings):
        settings = [f"port={self.port}", "listen_addresses=127.0.0.1", "unix_socket_directories=", *settings]
        settings += ["fsync=off", "logging_collector=on", "log_filename=server.log"]
        options = [f"--{setting}" for setting in settings]
        with running(
            self.programs / "postgres", "-D", self.folder, *options, user=USER, cwd="/", stop_with=3
        ):
            wait_until(self.connect).close()
            yield self

    def connect(self, database="postgres", **options):
        return psycopg.connect(self.store(database)["url"], **{"autocommit": True, **options})

    def store(self, database, role="postgres", **options):
        return {"kind": "sql", "url": f"postgresql://{role}@127.0.0.1:{self.port}/{database}", **options}

    def database(self, *statements, options=""):
        name = unique("db")
        with self.connect() as connection:
            # Otherwise the template goes through the log, which every later audit would have to read.
            strategy = "strategy file_copy" if connection.info.server_version >= 150000 else ""
            connection.execute(f"create database {name} {options or strategy}")
        self.execute(name, *statements)
        return name

    def execute(self, database, *statements):
        """The last statement's rows."""
        cursor = None
        with self.connect(database) as connection:
            for statement in statements:
                cursor = connection.execute(statement)
            return cursor.fetchall() if cursor and cursor.description else None

    def reader(self, database, *roles, **options):
        """A store for a new role that reads all rows, and has no access to files or pages."""
        role, roles = unique("role"), ", ".join(["pg_read_all_data", *roles])
        self.execute(database, f"create role {role} login bypassrls in role {roles}")
        return self.store(database, role, **options)

    def psql(self, database, *arguments):
        address = [self.store(database)["url"], "-X"]
        subprocess.run([self.programs / "psql", *address, *arguments], check=True, capture_output=True)

    def dump(self, database, *options):
        return subprocess.check_output([self.programs / "pg_dump", self.store(database)["url"], *options])

    def log(self):
        return (self.folder / "log/server.log").read_text()


@contextmanager
def postgres_server(programs, *settings, segment_mb=16):
    with data_folder() as folder:
        server = Postgres(programs, folder / "data")
        options = [
            "-U",
            "postgres",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            f"--wal-segsize={segment_mb}",
        ]
        server.run("initdb", "-D", server.folder, "-N", *options)
        with server.serving(*settings):
            yield server


def still_postgres(release, *settings):
    """Nothing cleans up behind a test's back, and short log files are soon recycled."""
    return postgres_server(programs_of(release), "autovacuum=off", *settings, segment_mb=1)


@contextmanager
def replica_of(primary, *settings):
    with data_folder() as folder:
        replica = Postgres(primary.programs, folder / "data")
        source = ["-h", "127.0.0.1", "-p", str(primary.port), "-U", "postgres"]
        replica.run("pg_basebackup", *source, "-D", replica.folder, "-R", "-N", "-c", "fast")
        with replica.serving(*settings):
            yield replica


@contextmanager
def pgbouncer_for(server):
    """In transaction mode, with one connection for each database and role, which all clients share."""
    program = shutil.which("pgbouncer", path=SYSTEM_PATH) or pytest.skip("PgBouncer is not installed")
    pooled = Postgres(server.programs, server.folder)
    with data_folder() as folder:
        (folder / "users").write_text('"postgres" ""\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {pooled.port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = {folder}/users\npool_mode = transaction\ndefault_pool_size = 1\n"
        )
        with running(program, folder / "pgbouncer.ini", user=USER, cwd="/", stop_with=9):
            wait_until(pooled.connect).close()
            yield pooled


class MySqlServer:
    def __init__(self, is_mariadb):
        self.port, self.is_mariadb = free_port(), is_mariadb

    def connect(self, database=None):
        return pymysql.connect(
            host="127.0.0.1", port=self.port, user="root", database=database, autocommit=True
        )

    def execute(self, database, *statements):
        with self.connect(database) as connection, connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
            return cursor.fetchall()

    def database(self, *statements):
        name = unique("db")
        self.execute(None, f"create database {name} character set utf8mb4", f"use {name}", *statements)
        return name

    @contextmanager
    def with_global(self, setting, value):
        self.execute(None, f"set global {setting} = {value}")
        try:
            yield
        finally:
            self.execute(None, f"set global {setting} = default")

    def as_user(self, *statements, **options):
        """A store for a new database and a new user, for whom USER stands in the statements."""
        account = f"{(user := unique('user'))}@'127.0.0.1'"
        database = self.database(f"create user {account}", *(s.replace("USER", account) for s in statements))
        return self.store(database, user, **options)

    def store(self, database, user="root", **options):
        return {"kind": "sql", "url": f"mysql+pymysql://{user}@127.0.0.1:{self.port}/{database}", **options}


@contextmanager
def mariadb_server():
    install, daemon = (shutil.which(name, path=SYSTEM_PATH) for name in ("mariadb-install-db", "mariadbd"))
    if not (install and daemon):
        pytest.skip("MariaDB is not installed")
    with data_folder() as folder:
        common = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=16M"]
        setup = [install, *common, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(setup, user=USER, cwd="/", check=True, capture_output=True)
        with _serving_mysql(MySqlServer(is_mariadb=True), folder, daemon, *common) as server:
            yield server


def program_in(variable, name):
    return Path(os.environ.get(variable) or pytest.skip(f"{variable} names no folder with {name}"), name)


@contextmanager
def mysql_server():
    # Not from the PATH, where `mysqld` may be MariaDB.
    daemon = program_in("MYSQL_BIN", "mysqld")
    with data_folder() as folder:
        common = [daemon, "--no-defaults", f"--datadir={folder}/data", "--innodb-redo-log-capacity=16M"]
        common += ["--innodb-flush-method=nosync", "--innodb-flush-log-at-trx-commit=0"]
        subprocess.run(
            [*common, "--initialize-insecure"], user=USER, cwd="/", check=True, capture_output=True
        )
        options = ["--mysqlx=OFF", "--skip-log-bin", "--performance-schema=OFF", "--partial-revokes=ON"]
        with _serving_mysql(MySqlServer(is_mariadb=False), folder, *common, *options) as server:
            yield server


@contextmanager
def _serving_mysql(server, folder, *command):
    address = [f"--port={server.port}", "--bind-address=127.0.0.1", f"--socket={folder}/socket"]
    with running(*command, *address, user=USER, cwd="/", stop_with=9):
        wait_until(server.connect).close()
        yield server


@contextmanager
def chroma_server(folder):
    port = free_port()
    program = Path(sys.executable).with_name("chroma")
    with running(program, "run", "--path", folder, "--host", "127.0.0.1", "--port", str(port), stop_with=9):
        wait_until(lambda: socket.create_connection(("127.0.0.1", port))).close()
        yield port
