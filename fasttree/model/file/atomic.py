"""Writing a file so that a failure leaves the old one."""

import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], pieces: Iterable[bytes | memoryview]) -> None:
    """Write beside the file, then rename. A link keeps pointing at it, and it keeps its permissions."""
    if os.path.exists(path) and not os.path.isfile(path):  # a rename would replace the pipe or device itself
        with open(path, "wb") as stream:
            stream.writelines(pieces)
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        reason = error.strerror or str(error)
        if os.name == "nt" and isinstance(error, PermissionError) and target.exists():
            reason = "It is read-only, or open in another program"
        raise OSError(error.errno, reason, os.fspath(path)) from None
    finally:
        if draft.exists():
            if os.name == "nt":  # where a read-only file cannot be deleted
                draft.chmod(0o600)
            draft.unlink()
