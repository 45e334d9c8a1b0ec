"""The `recbole-poi` command. Each subcommand is a module that only parses and prints."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from recbole_poi.core.errors import UserError, log_to_standard_error, naming_missing_packages
from recbole_poi.core.version import __version__

COMMANDS = {
    "run": "train and test models on a dataset",
    "convert": "turn check-in files into atomic files",
    "import": "add check-in files to a store",
    "recommend": "print recommendations from a saved model or a store",
    "serve": "answer HTTP requests from a saved model or a store",
    "feedback": "store that a user dislikes, has saved or has seen a place",
    "delete": "remove check-ins from a store",
    "friends": "replace a user's friends in a store",
    "merge": "join two ids of one user, or of one place, in a store",
    "export": "print all that a store holds of a person",
    "forget": "erase a person from a store, a saved model or a run",
    "backup": "copy a SQLite store, even while it is served",
    "restore": "put a backup into a SQLite store, keeping its erasures",
    "tune": "search a model's settings on the validation part",
    "reproduce": "rerun the experiments of the MTPR or the SGANet paper",
    "score": "score lists that were made elsewhere, as a run",
    "report": "write the report of finished runs, joining several",
    "simulate": "write a simulated city as CSV files, to try import and convert",
    "compile": "compile HabitRank now, and not at its first use",
    "list": "show the models, datasets and formats",
}


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as standard error has it; cp1252 can't write every name
    parser = argparse.ArgumentParser(
        prog="recbole-poi",
        description="Point-of-interest recommenders for RecBole, under one fair protocol.",
        epilog="commands:\n" + "\n".join(f"  {name:<10} {summary}" for name, summary in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="one of the commands below")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="see recbole-poi COMMAND --help")
    chosen = parser.parse_args(argv)
    from recbole_poi.core.progress import showing_progress

    command_parser = argparse.ArgumentParser(
        prog=f"recbole-poi {chosen.command}", description=COMMANDS[chosen.command], allow_abbrev=False
    )

    log = logging.getLogger("recbole_poi")
    # One voice under torchrun.
    handler = log_to_standard_error(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    try:
        with showing_progress(True), naming_missing_packages(f"This use of `recbole-poi {chosen.command}`"):
            command = import_module(f"{__name__}.{chosen.command}")
            status = int(command.main(command_parser, chosen.arguments))
        sys.stdout.flush()
        return status
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:  # `| head` has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    finally:
        log.removeHandler(handler)
        log.propagate = True
