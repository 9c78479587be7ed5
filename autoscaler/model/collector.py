"""Keeps Python's cycle collector out of work that allocates much and frees little."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collection_paused() -> Iterator[None]:
    """Pauses the garbage collector, because a full collection walks every object of the cluster."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def long_lived() -> Iterator[None]:
    """For loading what will stay. Only a full collection walks it, and a short command never makes one."""
    with collection_paused():
        yield
        # Moves every object to the oldest generation, without looking at any.
        gc.freeze()
        gc.unfreeze()
