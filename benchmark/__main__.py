"""python -m benchmark [speed | stdio | growth | search | distance | studio | blender | looks | jobs]"""

import argparse
import os
import platform
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

from proof.postgres import NotInstalled, Postgres

from . import blender, distance, growth, jobs, search, speed, stdio, studio

# Not the system's temporary folder, which may be in memory: the journal has to reach a real disk.
BUILD = Path(__file__).parents[1] / "build"
PARTS = ["speed", "stdio", "growth", "search", "distance", "studio", "blender", "looks", "jobs"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmark")
    parser.add_argument("part", nargs="?", default="speed", choices=PARTS)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--scale", type=float, default=1, help="shrinks the work, for a quick look")
    parser.add_argument("--engine", choices=["sqlite", "postgresql"], default="sqlite", help="for `search`")
    parser.add_argument(
        "--database", help="for `studio`: a scratch database's URL, in place of its own server"
    )
    parser.add_argument(
        "--peers", type=Path, default=BUILD / "peers", help="where the other proxies are installed"
    )
    options = parser.parse_args()
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    BUILD.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        try:
            _run(Path(folder), options)
        except NotInstalled as error:
            sys.exit(f"{error} is not installed.")


def _run(scratch: Path, options: argparse.Namespace) -> None:
    rounds, scale = options.rounds, options.scale
    match options.part:
        case "speed":
            speed.run(scratch, options.peers.resolve(), rounds, scale)
        case "stdio":
            stdio.run(scratch, rounds, scale)
        case "growth":
            growth.run(scratch, rounds, scale)
        case "search":
            with Postgres() if options.engine == "postgresql" else nullcontext() as server:
                search.run(scratch, server, rounds, scale)
        case "distance":
            distance.run(scratch, scale)
        case "studio" if options.database:
            studio.run(scratch, options.database, rounds, scale)
        case "studio":
            with Postgres(fsync=True) as server:
                studio.run(scratch, server.url, rounds, scale)
        case "blender":
            blender.run(scratch, rounds, scale)
        case "jobs":
            jobs.run(scratch, rounds, scale)
        case "looks":
            from . import looks  # It needs a Unix.

            looks.run(scratch, rounds, scale)


main()
