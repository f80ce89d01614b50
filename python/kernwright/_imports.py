"""The lock for every import that is put off until first use.

A child that is forked in the middle of another thread's import inherits half a module, and that
module's lock, which no thread is left to release. So `fork` waits for these imports.
"""

import _thread
import os

importing = _thread.RLock()  # `threading` takes longer to import than a cached compile
os.register_at_fork(
    before=importing.acquire, after_in_parent=importing.release, after_in_child=importing.release
)


def load(name: str) -> object:
    """Imports a module for the extension."""
    with importing:
        return __import__(name, fromlist=["__name__"])
