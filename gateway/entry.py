"""The `ecluse` command. Clients start `hook` and `stdio` all the time, so those skip the slow imports."""

import sys
from contextlib import suppress

OPTIONS = ("--config", "--home", "--agent")


def _arguments_of(command: str, words: list[str]) -> list[str] | None:
    """The other words, if it is that command. Options may come before it."""
    at = 0
    while at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in OPTIONS else 1
    if words[at : at + 1] != [command] or {"--help", "-h"} & set(words):
        return None
    return words[:at] + words[at + 1 :]


def _bridge_at_once(arguments: list[str]) -> bool:
    """As `connect` spells it, to a gateway that knows the agent. For anything else, the command explains."""
    from .bridge.stdio import run_bridge
    from .errors import EcluseError
    from .home.state import find_config, find_home, locate

    options = dict(zip(arguments[::2], arguments[1::2], strict=False))
    if 2 * len(options) != len(arguments) or options.keys() - OPTIONS or "--agent" not in options:
        return False
    with suppress(EcluseError):
        config = find_config(options.get("--config"))
        state = locate(config, find_home(options.get("--home")))
        if state.has_token("agent", options["--agent"]) and state.running():
            run_bridge(config, state, options["--agent"], None)
            return True
    return False


def main() -> None:
    if (arguments := _arguments_of("hook", sys.argv[1:])) is not None:
        from .hook.run import run_hook

        run_hook(arguments)
    elif not (arguments := _arguments_of("stdio", sys.argv[1:])) or not _bridge_at_once(arguments):
        from .cli.app import run

        run()
