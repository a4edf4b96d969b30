"""Logins and secrets as a running gateway uses them, judged by what the server received."""

import json
import subprocess

from support.harness import ECLUSE, PATIENCE, until
from support.hosted import browse

NOT_SENT = ("failed", "not_sent")


def log_in(project):
    words = [*ECLUSE, "login", "shop", "--no-browser", "--timeout", str(PATIENCE)]
    process = project.spawn(words, env=project.env, stdout=subprocess.PIPE, text=True)
    browse(next(line.strip() for line in process.stdout if line.startswith("http")))
    assert "Logged in to shop" in process.stdout.read() and process.wait(PATIENCE) == 0


def test_a_login_from_first_use_to_logout(project, hosted):
    project.config["connections"]["shop"] = {"url": hosted.url}
    operator = project.serve()
    assert "`ecluse login shop`" in operator.connection("shop", "down")["error"]
    log_in(project)
    operator.connection("shop")
    ada, bob = project.agent(), project.agent("bob")

    # A slow call holds up no other.
    hosted.build_go.clear()
    slow = ada.start("shop_build", what="pier")
    assert hosted.build_arrived.wait(PATIENCE)
    assert bob.call("shop_look").state == "succeeded"
    hosted.build_go.set()
    assert slow.result().state == "succeeded"

    # A 401 is not sent again and locks nothing, and the next call has a new token.
    tokens = hosted.access | hosted.refresh
    hosted.access.clear()
    assert ada.call("shop_build", what="tower").verdict == NOT_SENT and not operator.locked()
    assert ada.call("shop_look").state == "succeeded"
    assert hosted.calls == ["build", "look", "look"]
    assert [tool for tool, _ in hosted.refused if tool] == ["build"]
    assert hosted.grants == ["authorization_code", "refresh_token"]
    told = json.dumps(operator("diagnostic.export")) + project.log.read_text(encoding="utf-8")
    assert not any(token in told for token in tokens | hosted.access | hosted.refresh)

    assert project.command("logout", "shop").stdout.strip() == b"Logged out of shop."
    assert not hosted.refresh
    refused = ada.call("shop_build", what="wall")
    assert refused.verdict == NOT_SENT and "`ecluse login shop`" in refused.text


def test_the_page_that_ends_a_login_is_in_the_projects_language(project, hosted):
    project.config["project"]["language"] = "fr"
    project.config["connections"]["shop"] = {"url": hosted.url}
    operator = project.serve()
    assert "revenir à Écluse" in browse(operator("connections.login", connection="shop")["url"])
    operator.connection("shop")


def test_an_expired_login_says_what_to_run_and_sends_nothing(project, hosted):
    project.config["connections"]["shop"] = {"url": hosted.url}
    project.save()
    log_in(project)
    operator = project.serve()
    ada = project.agent()
    hosted.access.clear()
    hosted.refresh.clear()
    for _ in range(2):
        refused = ada.call("shop_build")
        assert refused.verdict == NOT_SENT and "`ecluse login shop`" in refused.text
    until(lambda: "has expired" in operator("connections.get", connection="shop")["error"], "the error")
    assert hosted.calls == [] and not operator.locked()
    log_in(project)
    assert ada.call("shop_build").state == "succeeded" and hosted.calls == ["build"]


def test_an_unset_secret_keeps_only_its_connection_down_until_it_is_set(project, hosted):
    hosted.access.add("sesame-1234")
    project.stub("editor")
    project.config["connections"]["shop"] = {
        "url": hosted.url,
        "headers": {"Authorization": "Bearer ${SHOP}"},
    }
    operator = project.serve()
    assert "`ecluse secret set SHOP`" in operator.connection("shop", "down")["error"]
    assert project.agent().call("editor_look").state == "succeeded"
    project.command("secret", "set", "SHOP", input=b"sesame-1234\n", check=True)
    operator.connection("shop")
    assert project.agent().call("shop_look").state == "succeeded" and hosted.refused == []
    assert "sesame" not in json.dumps(operator("diagnostic.export"))
