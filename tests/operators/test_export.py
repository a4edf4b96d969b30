"""The export tells what went wrong, and holds no key and nobody's words."""

import json
import sys

from support.harness import SILENT, tool

KEY = "k3Zq9TfWx81LmPq7Rt55"


def test_a_server_that_fails_to_start_has_its_log_masked_and_not_exported(project):
    says = (
        "import json, sys; sys.exit(' '.join([*sys.argv[1:], json.loads(sys.argv[4])['token'], 'localhost']))"
    )
    args = ["-c", says, KEY, "-k", "open-sesame", json.dumps({"token": "in-the-json"})]
    project.config["connections"] = {
        "leaky": {"command": sys.executable, "args": args, "env": {"HOST": "localhost"}},
        "pasted": {"command": "absent-server hunter"},
    }
    operator = project.serve()
    operator.connection("leaky", "down"), operator.connection("pasted", "down")
    export = operator("diagnostic.export")
    assert "••• -k ••• ••• ••• localhost" in operator.connection("leaky", "down")["log"]
    assert "was not found" in export["status"]["connections"][1]["error"]
    for secret in (KEY, "open-sesame", "in-the-json", "hunter", "localhost"):
        assert secret not in json.dumps(export)


def test_no_plan_note_argument_or_reply_is_in_it(project):
    project.stub("editor", timeout_seconds=0.5)
    project.http_stub("shop", [tool("buy")])
    project.config["connections"]["files"] = {"kind": "files"}
    operator, ada = project.serve(), project.agent()
    ada.call("gateway_plan", steps=[{"text": "PRIVATE plan", "status": "pending"}])
    outside = ada.call("fs_read", path="../PRIVATE.txt")
    ada.call("shop_buy", do={"status": 403, "raw": json.dumps({"error": {"message": "PRIVATE reply"}})})
    ada.call("editor_look", do={"stderr": "PRIVATE argument"})
    lost = ada.call("editor_build", what="PRIVATE pier", do=SILENT)
    operator("calls.inspect", id=lost.id, note="PRIVATE finding", outcome="applied")
    assert "PRIVATE argument" in operator.connection("editor")["log"]
    export = operator("diagnostic.export")
    assert "PRIVATE" not in json.dumps(export)
    calls = {call["id"]: call for call in export["calls"]}
    assert calls[outside.id]["detail"] == "files.outside"
    assert calls[lost.id]["inspection"]["outcome"] == "applied"
