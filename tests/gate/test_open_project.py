"""Two projects of one user, and one editor."""

import json
import shutil

import pytest

from support.harness import OperatorError, Project, tool, until

WRONG = ("refused", "wrong_project")
# By server: its kind, the tools that it has, and how it says what is open.
SERVERS = {
    "islands": ("uefn", "get_project_info", lambda name: json.dumps({"project_name": name})),
    "levels": ("uefn", "get_level_info", lambda name: json.dumps({"world_name": name})),
    "files": ("blender", "execute_blender_code", lambda name: json.dumps({"result": {"file": name}})),
}


class Desk:
    """`harbour` and `desert` share a home, and each reaches the one editor as `editor`."""

    def __init__(self, harbour, desert):
        self.harbour, self.desert = harbour, desert
        desert.home, desert.env["ECLUSE_HOME"] = harbour.home, str(harbour.home)
        self._said = harbour.folder / "open.txt"

    def start(self, server, open, **settings):
        kind, probe, self._words = SERVERS[server]
        self.open(open)
        settings = {"kind": kind, "evidence": False, "restore_points": False} | settings
        spec = {"default": {"text_of": str(self._said)}}
        self.harbour.http_stub("editor", [tool(probe), tool("build")], spec, **settings)
        self.desert.config["connections"] = self.harbour.config["connections"]
        self.operators = {project: project.serve() for project in (self.harbour, self.desert)}
        for project, operator in self.operators.items():
            operator.connection("editor")
            until((project.state.folder / "open_project.json").exists, "the project to be known")

    def open(self, name):
        self._said.write_text(self._words(str(name)))

    def build(self, project):
        """The answer, which is checked against what the editor received."""
        before = len(self.harbour.ran("editor"))
        answer = project.agent().call("editor_build")
        assert len(self.harbour.ran("editor")) - before == (answer.state == "succeeded")
        return answer

    def allows(self, project, name):
        self.open(name)
        answer = self.build(project)
        assert answer.state == "succeeded" or answer.verdict == WRONG
        return answer.state == "succeeded"


@pytest.fixture
def desk(project, tmp_path):
    desert = Project(tmp_path / "second", "desert")
    yield Desk(project, desert)
    desert.close()


def island(folder, name, data=b"{}"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.uefnproject").write_bytes(data)


def test_the_uefnproject_tells_the_island_under_each_of_its_names(desk):
    bindings = {"projectVersePath": "/ada@fortnite.com/Port", "modules": {"ca84": "ca84"}}
    island(desk.harbour.root, "Île", json.dumps({"bindings": bindings}).encode("utf-16"))
    island(desk.desert.root / "uefn" / "Desert", "Desert", b"not JSON")
    desk.start("islands", "Desert")
    refused = desk.build(desk.harbour)
    assert refused.verdict == WRONG and '"Desert"' in refused.text and '"desert"' in refused.text
    assert desk.allows(desk.desert, "Desert") and not desk.allows(desk.harbour, "Nobodys")
    for name in ("I\u0302LE", "Port", "ca84"):
        assert desk.allows(desk.harbour, name) and not desk.allows(desk.desert, name)


@pytest.mark.parametrize("server", ["islands", "levels"])
def test_else_the_first_change_tells_it_for_good(desk, server):
    if server == "levels":
        island(desk.harbour.root, "Harbour")
    desk.start(server, "Main")
    assert desk.allows(desk.harbour, "Main") and not desk.allows(desk.desert, "Main")
    desk.harbour.restart()
    assert not desk.allows(desk.harbour, "Dunes")
    desk.harbour.kill()
    assert not desk.allows(desk.desert, "Main") and desk.allows(desk.desert, "Dunes")


def test_an_editor_that_cannot_tell_stops_nothing_and_teaches_nothing(desk):
    desk.start("islands", "")
    assert desk.allows(desk.harbour, "") and desk.allows(desk.harbour, "Harbour")


def test_a_project_that_is_gone_holds_nothing_and_another_folder_starts_afresh(desk):
    desk.start("islands", "Harbour")
    assert desk.allows(desk.harbour, "Harbour") and desk.allows(desk.desert, "Desert")
    desk.desert.kill()
    shutil.rmtree(desk.desert.root)
    (desk.harbour.root / "other").mkdir()
    desk.harbour.config["project"]["root"] = "other"
    desk.harbour.save()
    desk.operators[desk.harbour]("config.reload")
    assert desk.allows(desk.harbour, "Desert") and not desk.allows(desk.harbour, "Harbour")


def test_an_operator_adds_what_was_open(desk):
    desk.start("islands", "Harbour")
    operator, done = desk.operators[desk.desert], desk.build(desk.harbour)
    refused = desk.build(desk.desert)
    card = operator("calls.get", id=refused.id)
    assert (card["open_project"], card["may_add_project"]) == ("Harbour", True)
    desk.open("Lagoon")
    assert operator("calls.add_project", id=refused.id)["state"] == "refused"
    assert len(desk.harbour.ran("editor")) == 1
    assert desk.allows(desk.desert, "Harbour") and not desk.allows(desk.desert, "Lagoon")
    assert desk.allows(desk.harbour, "Harbour")
    with pytest.raises(OperatorError, match="nothing to add"):
        desk.operators[desk.harbour]("calls.add_project", id=done.id)


def test_expected_project_alone_decides(desk):
    desk.start("files", desk.desert.root / "pier.blend", expected_project="Pier")
    assert desk.build(desk.harbour).state == "succeeded" and not desk.allows(desk.harbour, "")
    desk.open(desk.harbour.root / "dunes.blend")
    operator, refused = desk.operators[desk.harbour], desk.build(desk.harbour)
    assert refused.verdict == WRONG and not operator("calls.get", id=refused.id)["may_add_project"]
    with pytest.raises(OperatorError, match="expected_project"):
        operator("calls.add_project", id=refused.id)


def test_a_blend_belongs_to_the_innermost_project_folder(desk, tmp_path):
    inner = desk.harbour.root / "islands" / "desert"
    inner.mkdir(parents=True)
    desk.desert.config["project"]["root"] = str(inner)
    desk.start("files", "")
    outer_file, inner_file = desk.harbour.root / "islands" / "desert 2" / "a.blend", inner / "art" / "b.blend"
    assert desk.allows(desk.harbour, outer_file) and not desk.allows(desk.desert, outer_file)
    assert desk.allows(desk.desert, inner_file) and not desk.allows(desk.harbour, inner_file)
    desk.operators[desk.harbour]("calls.add_project", id=desk.build(desk.harbour).id)
    assert desk.allows(desk.harbour, inner_file) and not desk.allows(desk.harbour, inner / "c.blend")
    for nobodys in ("", tmp_path / "library.blend"):
        assert desk.allows(desk.harbour, nobodys) and desk.allows(desk.desert, nobodys)


def test_the_card_names_what_is_open_and_an_approval_does_not_cover_another_island(desk):
    island(desk.harbour.root, "Harbour")
    desk.start("islands", "Lagoon", confirm=True)
    operator = desk.operators[desk.harbour]
    until(lambda: operator.connection("editor")["open_project"] == "Lagoon", "the island's name")
    desk.open("Harbour")
    request = desk.harbour.agent().start("editor_build")
    card = operator.held()
    assert card["open_project"] == "Harbour"
    desk.open("Desert")
    operator("calls.approve", id=card["id"])
    assert request.result().verdict == WRONG and not desk.harbour.ran("editor")
    assert operator("calls.get", id=card["id"])["open_project"] == "Desert"


def test_nobody_is_told_of_a_file_that_is_no_longer_open(desk):
    desk.start("files", "/art/pier.blend")
    operator, ada = desk.operators[desk.harbour], desk.harbour.agent()

    def told():
        return json.loads(ada.call("gateway_status").text)["connections"][0]["open_project"]

    assert told() == "/art/pier.blend"
    desk.open("")
    assert told() is None
    desk.open("/art/crane.blend")
    operator("connections.check", wait=True)
    assert operator.connection("editor")["open_project"] == "/art/crane.blend"
