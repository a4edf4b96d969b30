"""A creator's evening, as a client's hook tells of it, and what the history then holds."""

import itertools
import json
import sqlite3
from contextlib import closing, contextmanager

from ecluse.files.content import version_of

DONE = ("succeeded", None)
_ids = itertools.count(1)


def index(project, sql):
    """Runs on the store's own database."""
    with closing(sqlite3.connect(project.state.folder / "history" / "index.sqlite3", timeout=10)) as db, db:
        return db.execute(sql).fetchall()


def on_disk(root):
    """Every file but the config, with its bytes."""
    paths = (path for path in root.rglob("*") if path.is_file() and not path.is_symlink())
    return {
        path.relative_to(root).as_posix(): path.read_bytes() for path in paths if path.name != "ecluse.toml"
    }


def put(root, files):
    """`None` removes one."""
    for name, content in files.items():
        if content is None:
            (root / name).unlink()
        else:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def verdict(call):
    return call["state"], call["reason"]


class Evening:
    def __init__(self, project, files=(), **limits):
        self.project, self.root = project, project.root
        put(self.root, dict(files))
        project.config["connections"]["files"] = {"kind": "files"}
        project.config["limits"] = limits
        self.operator = project.serve()

    def restart(self):
        self.operator = self.project.restart()

    def hook(self, name, agent="ada", client="claude-code", **fields):
        event = {"hook_event_name": name, "session_id": "s", "cwd": str(self.root), **fields}
        return self.project.command(
            "hook", client, "--agent", agent, input=json.dumps(event), text=True
        ).stdout

    def say(self, message, **more):
        self.hook("UserPromptSubmit", prompt=message, **more)

    @contextmanager
    def tool(self, name, agent="ada", after="PostToolUse", **given):
        """The block does what the tool would. Without `after`, its hook is one that has no such event."""
        event = {"tool_name": name, "tool_input": given, "tool_use_id": f"t{next(_ids)}"}
        assert self.hook("PreToolUse", agent, **event) == ""
        yield
        if after:
            assert self.hook(after, agent, **event) == ""

    def shell(self, files, command="python tidy.py", **options):
        """A command that changes these files. Gives the newest row."""
        with self.tool("Bash", command=command, **options):
            put(self.root, files)
        return self.last()

    def write(self, name, content, agent="ada"):
        """Through the gateway's own tools."""
        file = self.root / name
        version = {"version": version_of(file.read_bytes())} if file.exists() else {}
        answer = self.project.agent(agent).call("fs_write", path=name, content=content, **version)
        assert answer.state == "succeeded", answer.text
        return self.operator("calls.get", id=answer.id)

    def rows(self):
        return self.operator("calls.list", effect="mutating")["calls"]

    def last(self):
        return next((self.operator("calls.get", id=row["id"]) for row in self.rows()), None)

    def checkpoints(self, **asked):
        return self.operator("checkpoints.list", **asked)["checkpoints"]

    def preview(self, checkpoint=None, **asked):
        return self.operator("checkpoints.preview", id=checkpoint or self.checkpoints()[0]["id"], **asked)

    def go_back(self, checkpoint=None, **asked):
        return self.operator("checkpoints.restore", id=checkpoint or self.checkpoints()[0]["id"], **asked)

    def undo(self, call, **asked):
        return self.operator("calls.restore", id=call["id"], **asked)

    def files(self):
        return {name: data.decode(errors="surrogateescape") for name, data in on_disk(self.root).items()}
