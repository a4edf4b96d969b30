"""Which tools each profile gives its agents."""

from collections.abc import Sequence

import anyio

from ..agents.own_tools import DEFINITIONS
from ..config.model import Config, Profile
from ..core.calls import BYTES_PER_TOKEN
from ..core.matching import Names
from ..project import Project
from ..protocol import wire
from ..protocol.wire import Json
from ..upstream.catalog import Tool
from ..upstream.connection import Connection


def access_view(config: Config, connection: Connection) -> list[Json]:
    """The profiles that list a connection, each with how many of its tools they see."""
    tools = [tool for tool in connection.catalog.tools.values() if tool.listed]
    grants = {name: profile.grant([connection.name]) for name, profile in config.profiles.items()}
    return [
        {
            "profile": name,
            "read_only": grant.read_only,
            "tool_count": sum(grant.allows(connection.name, tool.name) for tool in tools),
        }
        for name, grant in grants.items()
        if grant.connections
    ]


async def profiles_view(project: Project) -> Json:
    connections, tools = project.upstreams.connections, list(project.upstreams.tools.values())
    effects = [connections[tool.connection].classify(tool.upstream_name, {}).effect for tool in tools]
    return await anyio.to_thread.run_sync(_profiles_view, project.config, tools, effects)


def _profiles_view(config: Config, tools: Sequence[Tool], effects: Sequence[str]) -> Json:
    own = {"tool_count": len(DEFINITIONS), "tokens": sum(map(_tokens, DEFINITIONS))}
    tokens = {tool.name: _tokens(tool.listed) for tool in tools}

    def view(name: str, profile: Profile) -> Json:
        grant = profile.grant(config.connections)
        given = [tool.name for tool in tools if grant.allows(tool.connection, tool.name)]
        return {
            "name": name,
            "tool_count": own["tool_count"] + len(given),
            "tokens": own["tokens"] + sum(tokens[each] for each in given),
            "hidden": _hidden(profile, tools),
        }

    return {
        "profiles": [view(name, profile) for name, profile in config.profiles.items()],
        "tools": [
            {"name": tool.name, "connection": tool.connection, "effect": effect, "tokens": tokens[tool.name]}
            for tool, effect in zip(tools, effects, strict=True)
        ],
        "own_tools": own,
    }


def _tokens(definition: Json | None) -> int:
    return len(wire.text(definition)) // BYTES_PER_TOKEN


def _hidden(profile: Profile, tools: Sequence[Tool]) -> Json:
    """The tools that each key of the profile leaves out, whether or not it lists their connection."""
    wanted = Names.of(profile.tools)
    only = {connection: Names.of(globs) for connection, globs in profile.only_tools.items()}
    denied = {glob: Names.of([glob]) for glob in profile.deny_tools}
    return {
        "tools": [tool.name for tool in tools if tool.name not in wanted],
        "only_tools": [
            tool.name for tool in tools if tool.connection in only and tool.name not in only[tool.connection]
        ],
        "deny_tools": {
            glob: [tool.name for tool in tools if tool.name in names] for glob, names in denied.items()
        },
    }
