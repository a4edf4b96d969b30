"""How much of a file each agent has been shown, since replacing a file drops what it has not."""

from .content import version_of

KEPT_READINGS = 1024  # An agent whose reading is forgotten reads the file again.


def partial(version: str) -> str:
    """The version for an agent that has seen only a part. It does not give the whole one away."""
    return version_of(version.encode())


class Readings:
    def __init__(self) -> None:
        self._unread: dict[tuple[str | None, str], list[range]] = {}
        """By agent and partial version: the lines that it has not been shown."""

    def note(self, agent: str | None, version: str, shown: range, total: int) -> bool:
        """Whether the agent has seen all the lines, these included."""
        key = agent, partial(version)
        around = (
            (range(gap.start, min(gap.stop, shown.start)), range(max(gap.start, shown.stop), gap.stop))
            for gap in self._unread.pop(key, [range(1, total + 1)])
        )
        unread = self._unread[key] = [gap for pair in around for gap in pair if gap]
        for oldest in list(self._unread)[:-KEPT_READINGS]:
            self._unread.pop(oldest, None)
        return not unread

    def completed(self, agent: str | None) -> set[str]:
        """The partial versions of the files that it has read to the end. `None` stands for any agent."""
        readings = list(self._unread.items())
        return {version for (reader, version), unread in readings if not unread and agent in (None, reader)}
