"""Accounts at Meshy, Tripo and Higgsfield, on loopback, for their real servers. Each keeps its own ledger."""

import time
import zlib
from struct import pack

from support.programs import installed
from support.services import HIGGSFIELD, TRIPO, Studio

MODEL = b"glTF" + bytes(range(256)) * 40


def _chunk(kind, data):
    return pack(">I", len(data)) + kind + data + pack(">I", zlib.crc32(kind + data))


PICTURE = b"\x89PNG\r\n\x1a\n" + _chunk(b"IHDR", pack(">IIBBBBB", 1, 1, 8, 2, 0, 0, 0))
PICTURE += _chunk(b"IDAT", zlib.compress(b"\0\xd0\x80\x30")) + _chunk(b"IEND", b"")


def file_answer(data, *headers):
    return "\r\n".join(["HTTP/1.0 200 OK", f"Content-Length: {len(data)}", *headers, "", ""]).encode() + data


class Account:
    """An order whose prompt has the word "lost" is billed, and never answered."""

    price = 20

    def __init__(self, api):
        self.api, api.answer = api, self._answer
        self.jobs, self.is_down = {"old": "succeeded"}, False

    @property
    def spent(self):
        return self.price * sum(state != "failed" for id, state in self.jobs.items() if id != "old")

    def end(self, state, *ids):
        self.jobs |= dict.fromkeys(ids or [id for id in self.jobs if self.jobs[id] == "running"], state)

    def _answer(self, request):
        method, path, body = request.split(" ", 2)
        if path.startswith("/files/"):
            return file_answer(PICTURE if ".png" in path else MODEL)
        if self.is_down:
            return 503, {"message": "down"}
        if self.is_order(method, path):
            self.jobs[id := f"job-{len(self.jobs)}"] = "running"
            return None if "lost" in body else self.accepted(id)
        id = next((id for id in self.jobs if f"/{id}/" in f"{path}/"), None)
        return self.status(id, self.jobs[id]) if id else self.other(path)

    def link(self, id, suffix):
        return f"{self.api.url}/files/{id}.{suffix}?Signature=abc"

    def serve(self, project, *launch, env, **settings):
        settings = {"confirm": False, "asset_hosts": ["127.0.0.1"]} | settings
        return Studio(project, self.kind, *launch, env=env, **settings)


class Meshy(Account):
    kind, tool = "meshy", "meshy_text_to_3d"

    def studio(self, project, addon, **settings):
        server = installed("servers/meshy/node_modules/@meshy-ai/meshy-mcp-server/dist/index.js")
        env = {"MESHY_API_KEY": "msy_test", "MESHY_API_HOST": self.api.url}
        return self.serve(project, "node/bin/node", server, env=env, **settings)

    def order(self, prompt):
        return {"prompt": prompt}

    def is_order(self, method, path):
        return method == "POST"

    def accepted(self, id):
        return {"result": id}

    def status(self, id, state):
        task = {"id": id, "status": state.upper().replace("RUNNING", "IN_PROGRESS"), "progress": 50}
        task |= {"created_at": 0, "consumed_credits": 0 if state == "failed" else self.price}
        if state == "succeeded":
            task |= {"model_urls": {"glb": self.link(id, "glb")}, "thumbnail_url": self.link(id, "png")}
            task["expires_at"] = int((time.time() + 3 * 86400) * 1000)
        return task | ({"task_error": {"message": "Too vague"}} if state == "failed" else {})

    def other(self, path):
        if "/balance" in path:
            return {"balance": 1000 - self.spent}
        if path.partition("?")[0].endswith("/text-to-3d"):
            return [self.status(id, state) for id, state in reversed(self.jobs.items())][:10]
        return 404, {"message": "Not found"}


class Tripo(Account):
    kind, tool = "tripo", "tripo_create_3d_model_from_text"

    def studio(self, project, addon, **settings):
        addon.answer = lambda request: {"api_key": "tsk_test"}
        launch = "servers/tripo/bin/python", "-c", TRIPO, self.api.url, addon.port
        return self.serve(project, *launch, env={"TRIPO_DISABLE_GEO_DETECTION": "1"}, **settings)

    def order(self, prompt):
        return {"describe_the_look_of_object": prompt}

    def is_order(self, method, path):
        return method == "POST"

    def accepted(self, id):
        return {"code": 0, "data": {"task_id": id}}

    def status(self, id, state):
        output = {"model_url": self.link(id, "glb"), "rendered_image_url": self.link(id, "png")}
        task = {"task_id": id, "status": state.replace("succeeded", "success"), "output": output}
        return {"code": 0, "data": task}

    def other(self, path):
        return 404, {"code": 2001, "message": "Task not found"}


class Higgsfield(Account):
    kind, tool, price = "higgsfield", "higgsfield_generate_image_tool", 7

    def studio(self, project, addon, **settings):
        env = {"HIGGSFIELD_API_KEY": "key", "HIGGSFIELD_SECRET": "secret", "FASTMCP_CHECK_FOR_UPDATES": "off"}
        launch = "servers/higgsfield/bin/python", "-c", HIGGSFIELD, self.api.url
        return self.serve(project, *launch, env=env, **settings)

    def order(self, prompt):
        return {"prompt": prompt, "model_id": "alibaba/qwen-image-3/text-to-image"}

    def is_order(self, method, path):
        return path.startswith("/alibaba/")

    def accepted(self, id):
        return {"request_id": id}

    def status(self, id, state):
        images = [{"url": self.link(id, "png")}] * (state == "succeeded")
        return {"status": state.replace("succeeded", "completed"), "images": images}

    def other(self, path):
        if path.startswith("/estimate/"):
            return {"credits": self.price}
        if "billing" in path:
            return {"credits": 1000 - self.spent}
        if path == "/agents/jobs":
            return {"jobs": [{"id": id} for id in reversed(self.jobs)]}
        return 404, {"detail": "Not found"}
