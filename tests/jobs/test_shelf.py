"""Keeping a job's files, within the limits on fetching, and saving them to the project."""

import hashlib
import json
import os
import socketserver
from contextlib import suppress
from functools import partial

import anyio
import pytest

from ecluse.config.model import Connection
from ecluse.jobs import shelf
from ecluse.jobs.fetching import NotKept, download
from support.accounts import MODEL, PICTURE, file_answer
from support.backends import WebHandler, running
from support.foundry import Foundry
from support.harness import OperatorError, until
from support.history import DONE, Evening, verdict


def fetch(tmp_path, link, *hosts, most=10**6):
    def check(size):
        if size > most:
            raise NotKept("too large")

    allowed = Connection(command="x", asset_hosts=list(hosts)).asset_hosts
    return anyio.run(partial(download, link, allowed, tmp_path / "draft", check))


def redirect(to, *headers):
    return "\r\n".join(["HTTP/1.0 302 Found", f"Location: {to}", *headers, "", ""]).encode()


@pytest.mark.parametrize("spelt", ["127.0.0.1", " HTTP://127.0.0.1:{port}/files/ ", "127.0.0.1:{port}"])
def test_a_host_may_be_listed_as_people_paste_it(tmp_path, api, spelt):
    api.answer = lambda request: file_answer(MODEL)
    assert fetch(tmp_path, f"{api.url}/a", spelt.format(port=api.port)) == hashlib.sha256(MODEL).hexdigest()


def test_only_a_listed_host_is_asked_at_each_redirect_too(tmp_path, api):
    listed = f"127.0.0.1:{api.port}"
    with running(WebHandler) as other:
        api.answer = lambda request: redirect(f"{other.url}/a")
        links = [
            f"{other.url}/a",
            f"{api.url}/a",
            f"http://user:key@{listed}/a",
            f"http://localhost:{api.port}/",
        ]
        for link in links:
            with pytest.raises(NotKept, match="asset_hosts"):
                fetch(tmp_path, link, listed)
        assert not other.received and len(api.received) == 1
    api.answer = lambda request: redirect("/again")
    with pytest.raises(NotKept, match="leads nowhere"):
        fetch(tmp_path, f"{api.url}/a", listed)


@pytest.mark.parametrize(
    "link", ["http://files.invalid/a", "ftp://files.invalid/a", "file://files.invalid/a"]
)
def test_beyond_loopback_only_https_is_followed(tmp_path, link):
    with pytest.raises(NotKept, match="not HTTPS"):
        fetch(tmp_path, link, "files.invalid")


def test_no_credential_or_cookie_is_sent(tmp_path, monkeypatch):
    heard = []

    class Listening(WebHandler):
        def do_GET(self):
            heard.append(str(self.headers).lower())
            self.wfile.write(redirect("/b", "Set-Cookie: a=1") if self.path == "/a" else file_answer(MODEL))

    (netrc := tmp_path / "netrc").write_text("default login me password hunter2")
    monkeypatch.setenv("NETRC", str(netrc))
    with running(Listening) as host:
        fetch(tmp_path, f"{host.url}/a", "127.0.0.1")
    assert len(heard) == 2 and not any(word in "".join(heard) for word in ("cookie", "authorization"))


def test_an_endless_download_stops_at_the_limit(tmp_path):
    class Endless(socketserver.StreamRequestHandler):
        def handle(self):
            with suppress(OSError):
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
                while True:
                    self.wfile.write(bytes(65536))

    with running(Endless) as host, pytest.raises(NotKept, match="too large"):
        fetch(tmp_path, host.url, "127.0.0.1", most=3 * 10**6)
    assert (tmp_path / "draft").stat().st_size <= 3 * 10**6


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((403, {}), "expired"),
        (file_answer(b"<h1>Sign in</h1>", "Content-Type: text/html"), "web page"),
        (file_answer(MODEL)[:-10], "did not finish"),
        (b"HTTP/1.0 200 OK\r\nContent-Length: 99999999999\r\n\r\n", "too large"),
    ],
    ids=["expired", "page", "cut", "huge"],
)
def test_what_is_not_the_file_is_not_kept(tmp_path, api, answer, cause):
    api.answer = lambda request: answer
    with pytest.raises(NotKept, match=cause):
        fetch(tmp_path, api.url, "127.0.0.1")


def kept(foundry, id="j1", count=1):
    return foundry.job(id, lambda job: len(job["files"]) == count)


def test_files_go_by_the_prompt_and_saving_overwrites_nothing(project, api):
    foundry = Foundry(project, api).serve()
    api.answer = lambda request: file_answer(
        PICTURE if ".png" in request else b"solid", 'Content-Disposition: attachment; filename="../run.bat"'
    )
    bought = foundry.buy(prompt="../Caisse d’été: <b>")
    foundry.finishes(model=f"{api.url}/run.exe", picture=f"{api.url}/a.png")
    model, picture = kept(foundry, count=2)["files"]
    assert model["name"].startswith("caisse-d-été-b-") and model["name"].endswith(".bin")
    assert (model["bytes"], picture["bytes"]) == (5, len(PICTURE))
    assert foundry.operator("jobs.picture", id="j1", call=bought.id)["picture"]["mimeType"] == "image/png"

    (project.root / "Art").mkdir()
    (mine := project.root / "Art" / model["name"]).write_text("mine")
    paths = foundry.operator("jobs.save", id="j1", folder="Art\\")["paths"]
    assert mine.read_text() == "mine" and (project.root / paths[0]).read_bytes() == b"solid"
    assert paths[0].endswith(" (2).bin") and foundry.job()["saved"] == paths
    assert foundry.operator("jobs.save", id="j1", folder="Art")["paths"] == paths
    assert len(list(mine.parent.iterdir())) == 3

    assert paths[0] in project.command("jobs", text=True).stdout
    saved = json.loads(project.command("jobs", "--save", "j1", "--json").stdout)["paths"]
    assert (project.root / saved[1]).read_bytes() == PICTURE and saved[1].startswith("Models/")


def test_saving_stays_in_the_project_and_gives_no_damaged_file(project, api):
    foundry = Foundry(project, api).serve()
    foundry.buy()
    with pytest.raises(OperatorError, match="no file to save"):
        foundry.operator("jobs.save", id="j1")
    foundry.finishes()
    [file] = kept(foundry)["files"]
    folders = ["..", str(project.folder), ".git/hooks", "ecluse.toml", "a\0b"]
    if os.name != "nt":
        (project.root / "away").symlink_to(project.folder)
        folders.append("away")
    for folder in folders:
        with pytest.raises(OperatorError, match=r"outside the project|Nothing more was saved"):
            foundry.operator("jobs.save", id="j1", folder=folder)
    (project.state.folder / "shelf" / file["name"]).write_bytes(b"rot")
    with pytest.raises(OperatorError, match="damaged"):
        foundry.operator("jobs.save", id="j1")
    assert len(list(project.folder.rglob("*.glb"))) == 1


def test_an_expired_link_is_asked_for_again(project, api):
    foundry = Foundry(project, api).serve()
    api.answer = lambda request: file_answer(MODEL) if "fresh" in request else (403, {})
    foundry.buy()
    foundry.finishes()
    assert "expired" in foundry.problem() and "key=1" not in json.dumps(foundry.job())
    foundry.finishes(model=f"{api.url}/fresh")
    assert kept(foundry)["problem"] is None and len(project.ran("foundry", "buy")) == 1


def test_a_job_that_would_expire_unkept_raises_an_alert_until_it_is_kept(project, api):
    foundry = Foundry(project, api, asset_hosts=[]).serve()
    bought = foundry.buy()
    foundry.finishes(until=4e9)
    [alert] = until(lambda: foundry.operator("status")["alerts"], "the alert")
    assert alert["id"] == bought.id and "127.0.0.1" in alert["jobs"][0]["problem"] and not api.received
    project.config["connections"]["foundry"]["asset_hosts"] = ["127.0.0.1"]
    project.save()
    foundry.operator("config.reload")
    kept(foundry)
    assert not foundry.operator("status")["alerts"]


def test_past_its_cap_the_shelf_lets_go_only_of_what_the_project_holds(project, api):
    project.config["limits"] = {"job_bytes": len(MODEL) + 100}
    foundry = Foundry(project, api).serve()
    foundry.finishes()
    foundry.buy("j1")
    kept(foundry, "j1")
    (project.root / "alike.glb").write_bytes(MODEL[:-1] + b"x")
    foundry.buy("j2")
    assert "job_bytes" in foundry.problem("j2") and foundry.job("j1")["files"]
    [path] = foundry.operator("jobs.save", id="j1")["paths"]
    kept(foundry, "j2")
    assert foundry.job("j1")["files"] == [] and (project.root / path).read_bytes() == MODEL


def test_a_full_disk_is_said_before_a_byte_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(shelf, "RESERVE_BYTES", 2**62)
    place = type("Shelf", (), {"folder": tmp_path, "cap": 100, "spare_files": lambda *_: iter(())})()
    with pytest.raises(NotKept, match="2 GiB"):
        shelf._Room(place, tmp_path / "draft").check(0)


def test_going_back_takes_no_model_from_the_shelf_or_the_project(project, api):
    foundry = Foundry(project, api)
    evening = Evening(project, {"door.verse": "one"})
    foundry.operator = evening.operator
    evening.say("Make a crate")
    foundry.finishes()
    foundry.buy()
    kept(foundry)
    with evening.tool("Bash", command="tidy"):
        (project.root / "door.verse").write_text("two")
        [path] = evening.operator("jobs.save", id="j1")["paths"]
    assert (evening.preview()["paths"], evening.preview()["others"]) == (["door.verse"], [path])
    assert verdict(evening.go_back()) == DONE
    assert (project.root / path).read_bytes() == MODEL and foundry.job()["files"]
