"""The `fasttree` command. Nothing heavy is imported until the arguments are known to be good."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from fasttree.cli.console import Console
from fasttree.cli.flags import UsageError, parse
from fasttree.data.alerts import SlowFitWarning
from fasttree.data.messages import message_of

FAILED, MISUSED, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141


def _explained(error: Exception) -> str:
    """Return what to tell the user of an error."""
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer rows, columns or trees."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, ValueError | TypeError | OSError | ImportError):
        return message_of(error)
    return f"Unexpected {type(error).__name__}: {error}. Set FASTTREE_TRACEBACK=1 to see where."


class _WithoutPandas:
    """An import hook. pyarrow imports pandas wherever it is installed, which takes a quarter of a short run."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("This command does without pandas.", name=name)


def _import_command(name: str, owns_process: bool) -> ModuleType:
    """Import a command's module. Tricks that change the whole interpreter are played only if it is ours."""
    if not owns_process:
        return import_module(f"fasttree.cli.{name}")
    if name in ("predict", "show"):
        sys.meta_path.insert(0, _WithoutPandas())
    gc.disable()  # modules live to the end, and searching them for garbage would take a tenth of the time
    command = import_module(f"fasttree.cli.{name}")
    gc.freeze()
    gc.enable()
    return command


def _run(argv: Sequence[str] | None, console: Console) -> None:
    arguments = parse(sys.argv[1:] if argv is None else argv)
    if arguments is None:
        return

    def show(message: Warning | str, *_: object, **__: object) -> None:
        text = message if isinstance(message, str) else message_of(message)
        if isinstance(message, SlowFitWarning):
            console.note_at_once(text)
        else:
            console.note(text)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # other packages' deprecations are nothing that a user here can mend
        warnings.simplefilter("always", UserWarning)
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # one note of ours names them all
        warnings.showwarning = show
        _import_command(arguments.command, argv is None).run(arguments, console)


def _exit_on_signals() -> None:
    """Exit by an exception, so that unfinished files are removed. A signal that `nohup` has silenced stays silent."""
    for number in (getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _: sys.exit(128 + received))


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Without `argv`, this is the process's whole work."""
    if argv is None:
        _exit_on_signals()
    console = Console()
    try:
        _run(argv, console)
        console.finish()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush would complain
        return PIPE_CLOSED
    except Exception as error:
        if os.environ.get("FASTTREE_TRACEBACK"):
            raise
        console.fail(_explained(error))
        return MISUSED if isinstance(error, UsageError) else FAILED
    return 0
