"""A paid service of the user's own, with its rule file: a stub that sells jobs, and a host for
their files.
"""

import json

import tomlkit

from support.accounts import MODEL, PICTURE, file_answer
from support.harness import tool, until

PRICES = {"names": ["buy"], "dated": "2026-12", "cases": [{"when": {"size": "small"}, "credits": [5, 10]}]}
JOBS = {
    "names": ["buy"],
    "id": ["id"],
    "tool": "status",
    "id_argument": "id",
    "running": ["busy"],
    "succeeded": ["done"],
    "failed": ["broken"],
    "expired": ["too old"],
    "lost": ["no such job"],
    "credits": "cost",
    "reason": ["why"],
    "expires": "until",
    "result": ["model"],
    "picture": ["picture"],
}
TOOLS = [
    {"names": ["buy"], "paid": True},
    {"names": ["status", "look"], "effect": "read"},
]


class Foundry:
    """Its one status stands for every job. `poll` is a script of the stub's, in place of that."""

    def __init__(self, project, api=None, poll=None, over_http=False, **settings):
        self.project, self.api, self._status = project, api, project.folder / "status.json"
        self.says(status="busy")
        jobs = JOBS | ({"arguments": {"do": poll}} if poll else {})
        project.root.mkdir(parents=True, exist_ok=True)
        rules = {"tools": TOOLS, "prices": [PRICES], "jobs": [jobs]}
        (project.folder / "rules.toml").write_text(tomlkit.dumps(rules))
        settings = {"rules": str(project.folder / "rules.toml"), "asset_hosts": ["127.0.0.1"]} | settings
        tools, spec = list(map(tool, ("buy", "status", "look"))), {"default": {"text_of": str(self._status)}}
        (project.http_stub if over_http else project.stub)("foundry", tools, spec)
        project.config["connections"]["foundry"] |= settings
        if api:
            api.answer = lambda request: file_answer(PICTURE if ".png" in request else MODEL)

    def serve(self):
        self.operator = self.project.serve()
        return self

    def says(self, **status):
        (draft := self._status.with_suffix(".new")).write_text(json.dumps(status))
        draft.replace(self._status)

    def finishes(self, **more):
        self.says(status="done", **{"model": f"{self.api.url}/any name.glb?key=1"} | more)

    def order(self, id, agent="ada", **arguments):
        arguments = {"prompt": "A crate", "size": "small", "do": {"text": json.dumps({"id": id})}} | arguments
        return self.project.agent(agent).start("foundry_buy", **arguments)

    def buy(self, id="j1", **arguments):
        answer = self.order(id, **arguments).result()
        assert answer.state == "succeeded", answer.text
        self.job(id)
        return answer

    def job(self, id="j1", once=bool):
        def look():
            return next(
                (job for job in self.operator("jobs.list")["jobs"] if job["id"] == id and once(job)), None
            )

        return until(look, f"job {id}")

    def problem(self, id="j1"):
        return self.job(id, lambda job: job["problem"])["problem"]

    def polls(self):
        return self.project.ran("foundry", "status")
