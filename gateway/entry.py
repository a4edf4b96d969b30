"""The `ecluse` command."""


def main() -> None:
    from .cli.app import run

    run()
