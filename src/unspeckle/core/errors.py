"""Expected failures. Each message is one sentence naming the cause and the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager


class UnspeckleError(Exception):
    """Base of every failure that unspeckle expects."""


class InputError(UnspeckleError, ValueError):
    """An array or a setting cannot be used."""


class FileError(UnspeckleError):
    """A file cannot be read or written."""


class ModelError(UnspeckleError):
    """A model file cannot be used."""


class TrainingError(UnspeckleError):
    """A training run cannot start or go on."""


class MissingExtraError(UnspeckleError, ImportError):
    """An optional dependency is not installed."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import in the block into the command that installs ``extra``."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{purpose} needs {error.name}; in the unspeckle checkout, "
            f'run: pip install ".[{extra}]"'
        ) from error
