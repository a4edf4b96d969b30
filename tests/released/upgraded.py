"""A project as a release left it, for today's gateway to start on."""

import contextlib
import hashlib
import json
import os
import sqlite3
import time
import zipfile

from released import scene

from support.harness import Project

SCHEMA = "ecluse_harbour_aa74f6fd"


class Upgraded(Project):
    """`told` is what the released gateway said of it."""

    def __init__(self, folder, name, database):
        super().__init__(folder, database=database)
        self.database = database
        with zipfile.ZipFile(scene.DATA / f"{name}.zip") as kept:
            kept.extractall(folder)
        self.told = json.loads((folder / "told.json").read_bytes())
        self.ids = {name: call["id"] for name, call in self.told["calls"].items()}
        self.recorded_format = int(name.partition("/")[0].removeprefix("format-"))

    def save(self):
        """As if recorded here: each call gets the digest that the release gave its server and its folder."""
        super().save()
        if self.recorded_format == 1 or self.process:
            return
        root = str(self.root.resolve())
        for name, table in self.config["connections"].items():
            server = [table.get("command"), table.get("args", []), table.get("env", {}), root]
            place = [root, *server] if "command" in table else [root]
            digest = hashlib.sha256(json.dumps(place, sort_keys=True).encode()).hexdigest()[:16]
            self.sql(f"UPDATE calls SET destination = '{digest}' WHERE connection = '{name}'")

    def sql(self, statement):
        if self.database:
            import psycopg

            link = psycopg.connect(self.database, autocommit=True, options=f"-c search_path={SCHEMA}")
        else:
            link = sqlite3.connect(self.home / "harbour" / "journal.sqlite3", isolation_level=None)
        with contextlib.closing(link):
            cursor = link.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def make_recent(self, name):
        """Budgets and repeats look back only so far, and the data gets older every day."""
        times = ", ".join(
            f"{column} = {time.time()}" for column in ("created_at", "started_at", "finished_at")
        )
        self.sql(f"UPDATE calls SET {times} WHERE id = '{self.ids[name]}'")

    def journal_format(self):
        return self.sql("SELECT version FROM project")[0][0]


@contextlib.contextmanager
def restored(request, name):
    """The dump names its schema, so each test has a database of its own."""
    database = None
    if "postgresql" in name:
        postgres, own = request.getfixturevalue("postgres"), f"released_{os.urandom(4).hex()}"
        with postgres.connect() as link:
            link.execute(f"CREATE DATABASE {own}")
        database = f"{postgres.url.rpartition('/')[0]}/{own}"
    with contextlib.closing(Upgraded(request.getfixturevalue("tmp_path"), name, database)) as project:
        if database:
            project.sql((scene.DATA / f"{name}.sql").read_text(encoding="utf-8"))
        yield project
