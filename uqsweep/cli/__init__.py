"""The `uqsweep` command. Nothing heavy is imported until a command runs."""

import gc
import io
import os
import sys

from cyclopts import CycloptsError

from uqsweep.cli import answers, fss, sweeps  # noqa: F401  (each module registers its commands)
from uqsweep.cli.app import app
from uqsweep.errors import InputError, RunError


def main() -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before NumPy starts a thread for every core
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal's encoding may lack β
        sys.stdout.reconfigure(
            errors="backslashreplace" if sys.stdout.encoding != "utf-8" else sys.stdout.errors
        )
    status = exit_status(sys.argv[1:])
    gc.freeze()  # spares the collection at exit
    sys.exit(status)


def exit_status(arguments: list[str]) -> int:
    """Run a command: 0 done, 1 some work failed, 2 bad input, 130 interrupted."""
    try:
        status = app(arguments, exit_on_error=False)
        sys.stdout.flush()
    except CycloptsError:
        return 2
    except (InputError, RunError) as error:
        print(f"uqsweep: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("uqsweep: stopped. A run keeps what it has finished, and resumes from there", file=sys.stderr)
        return 130
    except BrokenPipeError:  # a reader such as `head` has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return status or 0
