"""A server on stdio that keeps things and jobs in a folder, so that they outlive it. See workshop.py.

    workshop_server.py FOLDER LEDGER

`edit` and `order` take these arguments, and obey them in this order:
    after        wait for this file to exist
    add, remove  names of things; for `order`, jobs to add
    move         names of things to change
    cost         what to take from the balance
    until        wait for this file to exist
    die, fail    exit; answer with an error

With a file `strict` in FOLDER, mutations list an output schema that allows no other key.
"""

import json
import os
import sys
import threading
import time
from pathlib import Path

FOLDER, LEDGER = map(Path, sys.argv[1:3])
READS, MUTATIONS = ("things", "jobs", "balance", "weather"), ("edit", "order", "tidy")
JOBS_PER_PAGE = 3
STRICT = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "additionalProperties": False}
BUSY = threading.Lock()


def wait_for(path):
    deadline = time.monotonic() + 120
    while path and not Path(path).exists() and time.monotonic() < deadline:
        time.sleep(0.01)


def stock():
    return json.loads((FOLDER / "stock.json").read_bytes())


def said(text, **more):
    return {"content": [{"type": "text", "text": text}], **more}


def read(name, number):
    """The list is as it stood when it was asked for, however long its answer then waits."""
    script = FOLDER / f"{name}-{number}.json"
    script = script if script.exists() else FOLDER / f"{name}-all.json"
    with BUSY:
        do, now = json.loads(script.read_bytes()) if script.exists() else {}, stock()
        (FOLDER / f"{name}-{number}.read").touch()
    wait_for(do.get("until"))
    data = {
        "things": {"things": [thing | {"age": time.time()} for thing in now["things"]]},
        "jobs": {"page": {"jobs": now["jobs"][-JOBS_PER_PAGE:]}},
        "balance": {"left": now["balance"]},
        "weather": {"sky": "grey"},
    }[name]
    return said(json.dumps(data | {"truncated": do.get("truncated", False)}), isError=do.get("fail", False))


def change(name, do):
    wait_for(do.get("after"))
    with BUSY:
        now, kind = stock(), "jobs" if name == "order" else "things"
        kept = [thing for thing in now[kind] if thing["name"] not in do.get("remove", ())]
        kept = [thing | {"x": thing["x"] + (thing["name"] in do.get("move", ()))} for thing in kept]
        now[kind] = kept + [{"name": each, "x": 0} for each in do.get("add", ())]
        now["balance"] -= do.get("cost", 0)
        (FOLDER / "stock.new").write_text(json.dumps(now))
        (FOLDER / "stock.new").replace(FOLDER / "stock.json")
    wait_for(do.get("until"))
    if do.get("die"):
        os._exit(3)
    return said("done", structuredContent={"ok": True}, isError=do.get("fail", False))


def note(params):
    """Returns how many times this tool has now been called."""
    with LEDGER.open("ab") as ledger:
        ledger.write(json.dumps(params).encode() + b"\n")
    return [json.loads(line)["name"] for line in LEDGER.read_bytes().splitlines()].count(params["name"])


def answer(message, number):
    method, params = message["method"], message.get("params") or {}
    body = {"error": {"code": -32601, "message": "Method not found"}}
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "workshop", "version": "1"}}
        body = {"result": {"protocolVersion": params["protocolVersion"], **about}}
    elif method == "tools/list":
        tools = [
            {"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": name in READS}}
            | ({"outputSchema": STRICT} if name in MUTATIONS and (FOLDER / "strict").exists() else {})
            for name in READS + MUTATIONS
        ]
        body = {"result": {"tools": tools}}
    elif method == "tools/call" and params["name"] in READS:
        body = {"result": read(params["name"], number)}
    elif method == "tools/call":
        body = {"result": change(params["name"], params["arguments"])}
    with BUSY:
        sys.stdout.buffer.write(json.dumps({"jsonrpc": "2.0", "id": message["id"], **body}).encode() + b"\n")
        sys.stdout.buffer.flush()


for message in map(json.loads, sys.stdin.buffer):
    number = note(message["params"]) if message.get("method") == "tools/call" else 0
    if "id" in message and "method" in message:
        threading.Thread(target=answer, args=(message, number), daemon=True).start()
os._exit(0)
