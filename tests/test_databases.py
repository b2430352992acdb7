"""SQLite files, and a PostgreSQL server that these tests start."""

import os
import secrets
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from datetime import date
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest

import incog
from incog.table.collection import ForeignKey, open_collection
from incog.table.destination import destination_of
from incog.table.files import path_of, read_table
from incog.table.model import ReadRequest
from incog.table.staging import staged

PASSWORD = "hunter2"
ODD = 'vi"sits; %s --'
CLINIC = """
CREATE TABLE patients (id INTEGER PRIMARY KEY, zip TEXT, "a""ge %" INTEGER, UNIQUE (id, zip));
CREATE TABLE "vi""sits; %s --" (
    patient INTEGER REFERENCES patients, p INTEGER, z TEXT, FOREIGN KEY (p, z) REFERENCES patients (id, zip)
);
CREATE TABLE unused (a INTEGER);
INSERT INTO patients VALUES (1, '02116', 34), (2, NULL, NULL);
INSERT INTO "vi""sits; %s --" VALUES (1, NULL, NULL), (1, 1, '02116'), (NULL, NULL, NULL);
"""


@pytest.fixture(scope="session")
def server():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if found is None:
        pytest.skip("PostgreSQL's server is not installed")
    programs = Path(found).resolve().parent
    user = "nobody" if os.geteuid() == 0 else None  # initdb refuses root
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        Path(folder, "password").write_text(PASSWORD)
        if user:
            for path in (folder, Path(folder, "password")):
                shutil.chown(path, user)

        def run(program, *arguments):
            subprocess.run([programs / program, "-D", "data", *arguments], cwd=folder, user=user, check=True)

        run("initdb", "-U", "tester", "--pwfile=password", "-A", "password", "-E", "UTF8", "--no-locale", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -c unix_socket_directories= -c fsync=off"
        run("pg_ctl", "-w", "-l", "log", "-o", options, "start")
        try:
            yield f"postgresql://tester:{PASSWORD}@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


def new_postgres(server, script=""):
    name = f"d{secrets.token_hex(4)}"

    def sql(query, database=name):
        with psycopg.connect(f"{server}/{database}", autocommit=True) as connection:
            cursor = connection.execute(query)
            return cursor.fetchall() if cursor.description else None

    sql(f"CREATE DATABASE {name}", "postgres")
    sql(script)
    return SimpleNamespace(url=f"{server}/{name}", sql=sql)


def new_sqlite(script=""):
    name = f"d{secrets.token_hex(4)}.db"

    def sql(query):
        with closing(sqlite3.connect(name)) as connection:
            return connection.execute(query).fetchall()

    if script:
        with closing(sqlite3.connect(name)) as connection:
            connection.executescript(script)
    return SimpleNamespace(url=f"sqlite:///{name}", sql=sql)


@pytest.fixture(params=["sqlite", "postgres"])
def new_database(request):
    if request.param == "sqlite":
        return new_sqlite
    server = request.getfixturevalue("server")
    return lambda script="": new_postgres(server, script)


def tables_of(url):
    return {name: read(ReadRequest()) for name, read in open_collection(url, ReadRequest()).readers.items()}


def copy(tables, url, force=False, source=None):
    with staged(force) as staging:
        return destination_of(url, len(tables) > 1, source).write(tables, staging)


def test_a_database_is_a_collection_with_its_keys(new_database):
    url = new_database(CLINIC).url
    collection = open_collection(url, ReadRequest())
    assert list(collection.readers) == ["patients", ODD]
    assert collection.foreign_keys == (ForeignKey(ODD, "patient", "patients", "id"),)
    assert open_collection(url, ReadRequest(table="patients")) is None
    patients = read_table(url, ReadRequest(table="Patients"))
    assert patients.to_frame().to_dict(as_series=False) == {"id": [1, 2], "zip": ["02116", None], 'a"ge %': [34, None]}
    assert PASSWORD not in collection.source + patients.source + repr(destination_of(url, True, url))
    with pytest.raises(incog.InputError, match="several tables: patients, vi"):
        read_table(url, ReadRequest())
    with pytest.raises(incog.InputError, match="has no table"):
        read_table(url, ReadRequest(table="patients; DROP TABLE patients"))


def test_tables_are_written_whole_or_not_at_all(new_database):
    tables, target = tables_of(new_database(CLINIC).url), new_database()
    with pytest.raises(ZeroDivisionError), staged(False) as staging:
        destination_of(target.url, True).write(tables, staging)
        raise ZeroDivisionError
    assert copy(tables, target.url)[ODD].rows == 3
    assert target.sql("SELECT * FROM patients") == [(1, "02116", 34), (2, None, None)]
    with pytest.raises(incog.InputError, match="--force"):
        copy(tables, target.url)
    with pytest.raises(ZeroDivisionError), staged(True) as staging:
        destination_of(target.url, False).write({"patients": tables[ODD]}, staging)
        raise ZeroDivisionError
    assert len(target.sql("SELECT zip FROM patients")) == 2
    copy({"patients": tables[ODD]}, target.url, force=True)
    assert len(target.sql("SELECT patient FROM patients")) == 3


def test_anonymize_from_one_database_to_another(new_database, hospital):
    source, target = new_database(), new_database()
    copy({"": read_table(hospital, ReadRequest())}, source.url)
    result = incog.anonymize(source.url, target.url, quasi="age,sex", k=20)
    assert min(target.sql("SELECT count(*) FROM hospital GROUP BY age, sex")) >= (20,)
    assert PASSWORD not in str(result.to_dict()) + result.report.read_text() + str(result.report)


def test_the_inputs_tables_are_never_overwritten(server):
    source = new_postgres(server, CLINIC + "CREATE SCHEMA shared")
    tables = tables_of(source.url)
    with pytest.raises(incog.InputError, match="never overwritten"):
        copy(tables, source.url.replace("postgresql:", "postgres:") + "?application_name=x", True, source.url)
    for force in (False, True):
        copy(tables, source.url + "?options=-csearch_path%3Dshared", force, source.url)
    assert source.sql("SELECT count(*) FROM shared.patients") == [(2,)]


def test_postgres_types_are_kept_or_become_their_text(server):
    script = """
    CREATE TABLE t (cost numeric(6, 2), day date, until date, tags jsonb, ok boolean, a text, b text);
    INSERT INTO t VALUES (1.50, '1890-05-01', 'infinity', '{"a": 1}', true, E'a\\tb', '');
    """
    target = new_postgres(server)
    copy({"": read_table(new_postgres(server, script).url, ReadRequest())}, target.url)
    assert target.sql("SELECT * FROM t") == [
        (Decimal("1.50"), date(1890, 5, 1), "infinity", '{"a": 1}', True, "a\tb", "")
    ]


@pytest.mark.parametrize("password", ["wrongword", "wrong@word", "wrong/word", "wrongword%", "wrong?word"])
def test_no_message_shows_a_password(server, cli, password):
    run = cli("assess", f"{server.replace(PASSWORD, password)}/postgres", "--quasi", "a")
    assert run.status == 2
    assert "wrong" not in run.err


def test_other_urls_are_refused_without_their_password():
    with pytest.raises(incog.InputError, match="mysql URL") as refusal:
        read_table(f"mysql://me:{PASSWORD}@127.0.0.1/a", ReadRequest())
    assert PASSWORD not in str(refusal.value)


def test_a_missing_driver_gives_the_install_command(server, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.delitem(sys.modules, "incog.table.databases.postgres", raising=False)
    with pytest.raises(incog.InputError, match=r'pip install "psycopg\[binary\]'):
        read_table(f"{server}/postgres", ReadRequest())
    assert path_of(server) is None


def test_reading_neither_creates_nor_changes_a_sqlite_file():
    with pytest.raises(incog.InputError, match="No such file"):
        open_collection("absent.db", ReadRequest())
    assert not list(Path().iterdir())
    url = new_sqlite("CREATE TABLE t (a); INSERT INTO t VALUES (1), ('01'), (2.5), (NULL)").url
    before = path_of(url).read_bytes()
    assert read_table(url, ReadRequest()).text("a").to_list() == ["1", "01", "2.5", ""]
    with pytest.raises(incog.InputError, match="never overwritten"):
        incog.anonymize(url, url, quasi="a", k=2, force=True)
    assert path_of(url).read_bytes() == before
