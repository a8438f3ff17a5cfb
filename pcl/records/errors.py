"""Failures that a user can act on. Each message gives the cause and, where there is one, the remedy."""


class PclError(Exception):
    """The base of all errors that the command line prints as a message, without a traceback."""


class InputError(PclError):
    """A file, a row or a value can't be read."""


class OtherKindError(InputError):
    """A file is valid but is not news: for example, a site map or a program's settings."""


class TemporaryFolderError(InputError):
    """An input can't be read because its working copy can't be written."""

    def __init__(self, cause: str | None) -> None:
        super().__init__(
            f"the temporary folder is full or not writable ({cause}). "
            "Free some space there, or set TMPDIR to a folder on a larger disk"
        )


class SourceUnavailableError(PclError):
    """A knowledge source can't be loaded."""


class ConfigurationError(PclError):
    """A setting, a recipe or an experiment file is missing or wrong."""


class TrainingError(PclError):
    """The labels or the recipe's resources don't allow training."""


class ModelError(PclError):
    """A model version is missing, damaged or from a newer release."""


class DatabaseError(PclError):
    """The database can't be opened or used."""


class DatabaseUnavailableError(DatabaseError):
    """The database server dropped the connection or refuses new ones. It may be restarting."""


def first_line(error: BaseException) -> str:
    """Return the first line of an exception's message, to quote in a one-line error."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
