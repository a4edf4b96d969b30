"""Records in data/ what a release stores and offers. Run it on Linux, with the release's own Python:

    CHECKOUT/.venv/bin/python -B tests/released/record.py CHECKOUT

It needs the programs of .ci/install, and the right to make the folder ATELIER. data/ comes from 63402a4, but
for format-1/, which this script recorded from d8f406d. It changes only to record more of a release, never to
make a test pass.
"""

import contextlib
import getpass
import hashlib
import inspect
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import sysconfig
import tomllib
import typing
import zipfile
from pathlib import Path
from unittest.mock import patch

CHECKOUT = Path(sys.argv[1]).resolve()
sys.path[:1] = [str(CHECKOUT), str(CHECKOUT / "tests"), str(Path(__file__).parents[1])]

# ruff: noqa: E402 (the release's own harness must be found first)
import released

released.__path__ = [str(Path(__file__).parent)]  # The release has a folder of that name too.

import tomlkit
import typer
from released import scene
from released.tour import Tour

import ecluse
from benchmark.real_blender import Blender
from ecluse.cli.app import build
from ecluse.config.model import ConfigFile
from ecluse.config.validate import keys_of, tables_of
from ecluse.core.connector import RuleFile
from ecluse.operators import client
from ecluse.operators.methods import METHODS, Hello
from ecluse.setup.clients import CLIENTS
from support.harness import NOTE, SILENT, STUB, Project, until
from support.postgres import Postgres
from support.programs import installed
from support.workshop import Workshop

# Scenes and restores hold their own paths, so the projects are made in a folder that says nothing of anyone.
ATELIER = Path("/srv/atelier")
PRIVATE = ("/tmp", str(Path.home()), str(CHECKOUT), socket.gethostname(), f"{getpass.getuser()}@")
STORED = scene.DATA / "format-2"
MANUAL = "\n".join(page.read_text() for page in [CHECKOUT / "README.md", *CHECKOUT.glob("docs/**/*.md")])
SHOWN = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`.*?`", MANUAL, re.DOTALL))))


def public(content):
    words = b"|".join(re.escape(word.encode()) for word in PRIVATE)
    found = re.findall(rb"(?:%s)\b[ -~]{0,60}" % words, content)
    assert not found, f"the data would hold {found}"
    return content


def save(name, value):
    text = json.dumps(value, indent=1, ensure_ascii=False, default=sorted)
    (scene.DATA / name).write_bytes(public(text.encode()) + b"\n")


@contextlib.contextmanager
def new_project(database=None):
    ATELIER.mkdir()
    try:
        with contextlib.closing(Project(ATELIER, database=database)) as project:
            # The state keeps a copy of the environment.
            project.env = {name: value for name, value in project.env.items() if name.startswith("ECLUSE_")}
            project.env |= {"PATH": os.defpath, "HOME": str(ATELIER), "LANG": "C.UTF-8"}
            yield project
    finally:
        shutil.rmtree(ATELIER)


def archive(project, name, told, postgres, files=()):
    """The state folder, but for the files that name this machine's paths, and what the gateway told of it."""
    with zipfile.ZipFile(STORED / f"{name}.zip", "w", zipfile.ZIP_DEFLATED) as kept:
        kept.writestr("told.json", public(json.dumps(told).encode()))
        for path in sorted(project.state.folder.rglob("*")):
            inside = path.relative_to(project.home)
            if path.is_file() and not {"logs", "gateway.json"} & set(inside.parts):
                kept.writestr(f"home/{inside.as_posix()}", public(path.read_bytes()))
        for path in files:
            kept.writestr(path.relative_to(project.folder).as_posix(), public(path.read_bytes()))
    if postgres:
        command = [postgres.programs / "pg_dump", "--inserts", "--no-owner", postgres.url]
        lines = subprocess.check_output(command).splitlines(keepends=True)
        # These lines are for psql, or for one version of the server.
        statements = [line for line in lines if not line.startswith((b"--", b"\\", b"SET ", b"\n"))]
        (STORED / f"{name}.sql").write_bytes(public(b"".join(statements)))


def make_history(project, operator, lead):
    """Finished calls of each kind, by the names that the tests use."""
    ada, eve = project.agent("ada"), project.agent("eve")
    ids = {"read": ada.call("editor_look").id}
    operator("calls.clear")
    ids["inspected"] = ada.call("shop_build", what="crane", do={"die": True}).id
    lead("calls.inspect", id=ids["inspected"], note=NOTE, outcome="not_applied")
    operator.connection("shop")
    ids["paid"] = ada.call("shop_buy", what="statue").id
    ids["large"] = ada.call("shop_build", **scene.LARGE).id
    ids["failed"] = ada.call("shop_build", do={"text": "Pas de place", "is_error": True}).id
    request = project.agent("bob").start("editor_build", what="wall")
    lead("calls.refuse", id=operator.held()["id"])
    ids["refused"] = request.result().id
    ids["undelivered"] = eve.call("shop_build", **scene.UNDELIVERED).id
    project.arrived("shop", 4)
    (project.root / "latch").touch()
    until(lambda: operator("calls.get", id=ids["undelivered"])["state"] == "succeeded", "the answer")
    return ids


def record_journals(engine, postgres=None):
    """The lock refuses every call not yet sent, so it takes a second journal."""

    def told():
        calls = {name: operator("calls.get", id=call_id) for name, call_id in ids.items()}
        tokens = {
            "Maëlle": token,
            "operator": project.token("operator"),
            "ada": project.token("agent", "ada"),
        }
        status = operator("status")
        return {"calls": calls, "tokens": tokens, "agents": status["agents"], "seq": status["seq"]}

    with new_project(postgres and postgres.url) as project:
        scene.set_up(project, scene.TOOLS)
        project.serve().connection("editor")
        assert project.command("shutdown").returncode == 0
        scene.set_up(project)
        operator = project.serve()
        until(lambda: operator.connection("editor")["changed_tools"], "the changed tools")
        operator("tools.accept", connection="editor", tool="look")
        token = operator("operators.add", name="Maëlle")["token"]
        lead = project.operator(token=token)
        ids = make_history(project, operator, lead)
        operator("agents.set_mode", agent="cleo", mode="plan")
        project.agent("ada").call("gateway_plan", steps=[{"text": "Bâtir le quai", "status": "done"}])
        eve = project.agent("eve")
        ids["approved"] = eve.call("editor_build", what="tower").id
        assert lead("calls.approve", id=operator.held()["id"])["state"] == "queued"
        ids["held"] = eve.call("editor_build", what="jetée").id
        operator.held()
        waiting = told()
        assert project.command("shutdown").returncode == 0
        archive(project, f"{engine}-waiting", waiting, postgres)

        operator = project.serve()
        operator("connections.update", connection="editor", confirm=False)
        ada = project.agent("ada")
        ada.start("editor_build", what="lighthouse", do=SILENT)
        project.arrived("editor")
        ids["running"] = operator.calls("running")[0]["id"]
        ids["unknown"] = ada.call("shop_build", what="dock", do={"die": True}).id
        locked = told()
        project.kill()
        archive(project, f"{engine}-locked", locked, postgres)


def make_files_history(project, operator):
    """A file that is changed, one that is made, and one whose change is undone."""
    ada, ids = project.agent("ada"), {}
    for name, path in (("edited", "quai.verse"), ("undone", "phare.verse")):
        (project.root / path).write_bytes(scene.VERSE)
        version = ada.call("fs_read", path=path)["_meta"]["ecluse/version"]
        ids[name] = ada.call("fs_write", path=path, content="Speed := 2\n", version=version).id
    ids["created"] = ada.call("fs_write", path="bouée.verse", content="Float := true\n").id
    ids["restore"] = operator("calls.restore", id=ids["undone"])["id"]
    return ids


def record_evidence(engine, postgres=None):
    """Evidence and both kinds of restore point, in a gateway that is killed during a survey."""
    with (
        new_project(postgres and postgres.url) as project,
        Blender(ATELIER / "blender", installed("servers/blender")) as blender,
    ):
        blender.start()
        blender.run(
            "bpy.data.objects['Cube'].name = 'Jetée'\n"
            "bpy.context.scene.render.filepath = '//'\n"
            f"bpy.ops.wm.save_as_mainfile(filepath={str(project.root / 'harbour.blend')!r})\n"
            "bpy.context.scene.collection.objects.link(bpy.data.objects.new('Unsaved', None))"
        )
        shop = Workshop(project)
        scene.add_files(project)
        project.config["connections"]["blender"] = blender.connection() | scene.PROTECTED
        operator, ada = shop.serve()
        operator.connection("blender")
        ids = make_files_history(project, operator)
        ids["wipe"] = ada.call("blender_execute_blender_code", code=scene.WIPE).id
        ids["surveyed"] = ada.call("shop_edit", add=["Bouée"], remove=["Crate"], move=["Pier"]).id
        ids["paid"] = ada.call("shop_order", add=["statue"], cost=20).id
        project.agent("eve").call("shop_order", until="latch", **scene.OWED)
        shop.has("fountain")
        ids["owed"] = operator.calls("running")[0]["id"]
        (project.root / "latch").touch()
        shop.evidence(ids["owed"], "changed")
        ids["lost"] = shop.lose("edit", remove=["Pier"])
        shop.evidence(ids["lost"], "changed")
        operator("calls.inspect", id=ids["lost"], note=NOTE, outcome="applied")
        has_come, _ = shop.hold("things", 2)
        ada.start("shop_edit", add=["Crane"])
        has_come()
        ids["pending"] = operator("calls.list", limit=1)["calls"][0]["id"]
        listed = operator("calls.list")["calls"]
        ids |= {call["id"]: call["id"] for call in listed if call["id"] not in ids.values()}
        told = {"calls": {name: operator("calls.get", id=call_id) for name, call_id in ids.items()}}
        assert told["calls"]["pending"]["evidence"]["verdict"] == "pending"
        told["summary"] = operator("activity.summary", since=0)
        project.kill()
        files = [*project.root.glob("*.verse"), project.folder / "workshop" / "stock.json"]
        archive(project, f"{engine}-surveyed", told, postgres, files)


def is_shown(path):
    """Whether the manual names each field on the way. The parameters of a sentence go with its wording."""
    names = re.findall(r"\w+", path.split()[0])
    return "params" not in names and all(name.removesuffix("_code") in SHOWN for name in names)


def commands(command, words=()):
    """For each command, its flags and whether each takes a value."""
    options = [param for param in command.params if param.param_type_name == "option" and not param.hidden]
    flags = {flag: not each.is_flag for each in options for flag in (*each.opts, *each.secondary_opts)}
    found = {" ".join(words): flags}
    for name, below in getattr(command, "commands", {}).items():
        found |= {} if below.hidden else commands(below, (*words, name))
    return found


def keywords(annotation):
    if typing.get_origin(annotation) is typing.Literal:
        return list(typing.get_args(annotation))
    return [word for inner in typing.get_args(annotation) for word in keywords(inner)]


def keys(model, sample):
    """The keys that take a keyword, with their keywords. It checks that the sample has every key."""
    tables = tomllib.loads((scene.DATA / sample).read_text(encoding="utf-8"))
    found = {}
    for header, table in tables_of(model):
        for key, annotation in keys_of(table).items():
            path = f"{header}.{key}".lstrip(".")
            if key in SHOWN and not path.endswith(scene.BUILT_IN_ONLY):
                found[path] = keywords(annotation)
    lacking = [path for path in found if not scene.tables_with(tables, path)]
    assert not lacking, f"{sample} lacks {lacking}"
    return {path: words for path, words in found.items() if words}


def python_client():
    found = {}
    for name in filter(is_shown, client.__all__):
        member = getattr(client, name)
        if typing.is_typeddict(member):
            found[name] = {"keys": list(filter(is_shown, member.__annotations__))}
        elif inspect.isclass(member):
            functions = inspect.getmembers(member, inspect.isroutine)
            own = [(key, function) for key, function in functions if key in vars(member)]
            found[name] = {
                "bases": [base.__name__ for base in member.__mro__[1:-1]],
                "methods": {
                    key: scene.parameters(function)
                    for key, function in own
                    if key.endswith("__") or key in SHOWN
                },
            }
        else:
            found[name] = {"words": keywords(member)}
    return found


def record_offers():
    with new_project() as project:
        tour = Tour(project).make()
    offered = {name: set(table.model_fields) for name, table in (METHODS | {"hello": Hello}).items()}
    unused = {name: rest for name in offered if (rest := offered[name] - tour.params.get(name, {"itself"}))}
    assert tour.params == offered, f"the tour must use every method with every param: {unused}"
    # A path with a type implies the bare one.
    answers = {
        name: set(filter(is_shown, paths)) - {path.split()[0] for path in paths if " " in path}
        for name, paths in tour.answers.items()
    }
    save("answers.json", answers)
    offers = {
        "commands": commands(typer.main.get_command(build())),
        "keywords": {
            "every-key.toml": keys(ConfigFile, "every-key.toml"),
            "every-rule-key.toml": keys(RuleFile, "every-rule-key.toml"),
        },
        "tools": tour.own_tools,
        "python": python_client(),
    }
    save("offers.json", offers)


def record_connection(name):
    """What `connect` leaves in a client that reached the editor directly, with marks for the paths."""
    with new_project() as project:
        user = scene.give_own_user_folder(project)
        project.stub("editor")
        project.save()
        with patch.dict(os.environ, project.env, clear=True):
            place = CLIENTS[name].layout(project.root).place(CLIENTS[name].scope)
        direct = {place.keys[0]: {"editor": project.config["connections"]["editor"]}}
        before = tomlkit.dumps(direct) if name == "codex" else json.dumps(direct, indent=2)
        place.path.parent.mkdir(parents=True, exist_ok=True)
        place.path.write_text(before)
        assert project.command("connect", name, "--agent", "ada", "--yes").returncode == 0

        paths = [path for folder in (project.root, user, project.home) for path in folder.rglob("*")]
        written = [path for path in sorted(paths) if path.is_file() and path != project.path]
        files = {str(path.relative_to(project.folder)): path.read_text() for path in written}
        marks = {
            hashlib.sha256(text.encode()).hexdigest(): f"@DIGEST {path}@" for path, text in files.items()
        }
        marks |= {
            str(project.folder): "@FOLDER@",
            str(Path(sysconfig.get_path("scripts"), "ecluse")): "@ECLUSE@",
            sys.executable: "@PYTHON@",
            str(STUB): "@STUB@",
        }
        settings = str(place.path.relative_to(project.folder))
        text = json.dumps({"settings": settings, "before": before, "files": files})
        for real, mark in marks.items():
            text = text.replace(real, mark)
        return json.loads(text)


if __name__ == "__main__":
    assert Path(ecluse.__file__).resolve().is_relative_to(CHECKOUT), "use the checkout's own Python"
    record_offers()
    save("connected.json", {name: record_connection(name) for name in scene.CLIENTS})
    for record in (record_journals, record_evidence):
        record("sqlite")
        with Postgres() as server:
            record("postgresql", server)
