"""The `stormrec` command."""

from stormrec.cli.exits import clean_exits


def main() -> None:
    with clean_exits():
        from stormrec.cli.app import app  # here, so that an early Ctrl-C is quiet too

        app(prog_name="stormrec")
