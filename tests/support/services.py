"""A published server behind a gateway."""

from support.programs import installed

# It has no setting for its API's address, so a launcher sets it.
HIGGSFIELD = """
import sys
from higgsfield_mcp import server
from higgsfield_mcp.backends.official import OfficialBackend
OfficialBackend.__init__.__kwdefaults__["base_url"] = sys.argv[1]
server.main()
"""
# It has no setting for these addresses, so a launcher sets them.
TRIPO = """
import sys, server, tripo3d.client
tripo3d.client.BASE_URL_GLOBAL = tripo3d.client.BASE_URL_CN = sys.argv[1]
connect = server.BlenderConnection
server.BlenderConnection = lambda host, port: connect("127.0.0.1", int(sys.argv[2]))
server.main()
"""


class Studio:
    """One real server behind a gateway that asks before each change."""

    def __init__(self, project, kind, command, *args, env, **settings):
        env = {"HOME": str(project.folder), "NO_PROXY": "*", "no_proxy": "*", **env}
        launch = {"command": str(installed(command)), "args": list(map(str, args)), "env": env}
        project.config["connections"][kind] = {"kind": kind, "confirm": True, **launch, **settings}
        self.operator = project.serve()
        self.tools = self.operator.connection(kind)["tools"]
        self.agent = project.agent()

    def approved(self, backend, sign, name, /, **arguments):
        """Make a call, see that it is held before anything reaches the back end, and allow it."""
        before = backend.count(sign)
        request = self.agent.start(name, **arguments)
        self.card = self.operator.held()
        assert backend.count(sign) == before
        self.operator("calls.approve", id=self.card["id"])
        return request.result()

    def fails_freely(self, name, /, **arguments):
        """The call fails before any purchase, so its repeat is not held."""
        first, second = (self.agent.call(name, **arguments) for _ in range(2))
        assert first.verdict == second.verdict == ("failed", "tool_error") and first.id != second.id

    def hold_of(self, name, /, **arguments):
        """The card of a call that is held, and then closed."""
        request = self.agent.start(name, **arguments)
        card = self.operator.held()
        self.operator("calls.close", id=card["id"])
        assert request.result().state == "cancelled"
        return card

    def unknown_tools(self):
        return [tool["name"] for tool in self.tools if tool["source"] != "connector"]
