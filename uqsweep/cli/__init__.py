"""The `uqsweep` command. Nothing heavy is imported until a command runs."""

import gc
import os
import sys

from cyclopts import CycloptsError

from uqsweep.cli import answers, sweeps  # noqa: F401  (each module registers its commands)
from uqsweep.cli.app import app
from uqsweep.errors import InputError, RunError


def main() -> None:
    """Exit status: 0 done, 1 some work failed, 2 bad input, 130 interrupted."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before NumPy starts a thread for every core
    gc.set_threshold(100_000)  # collections would otherwise take a fifth of the time spent on imports
    try:
        status = app(exit_on_error=False)
        sys.stdout.flush()
    except CycloptsError:
        status = 2
    except (InputError, RunError) as error:
        print(f"uqsweep: {error}", file=sys.stderr)
        status = 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("uqsweep: stopped. A run keeps what it has finished, and resumes from there", file=sys.stderr)
        status = 130
    except BrokenPipeError:  # a reader such as `head` has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    gc.freeze()  # spares the collection at exit
    sys.exit(status or 0)
