"""Failures that a user can act on."""


class FashionBrowserError(Exception):
    """The message is one plain sentence that names the cause and the remedy."""


class PhotoError(FashionBrowserError):
    """One photo can't be read. A batch reports it and goes on."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code  # To store, where the decoder gave one: see `imaging.problems`.


class ModelError(FashionBrowserError):
    """A model folder is missing, damaged, or can't do what was asked."""


class BackboneMissingError(ModelError):
    """The backbone's weights have to be downloaded first."""


class DatasetError(FashionBrowserError):
    """A dataset can't be read or written as a whole."""


class LibraryError(FashionBrowserError):
    """The library can't be opened or changed."""


class OutputError(FashionBrowserError):
    """A file that the user asked for can't be written, or mustn't be replaced."""


class TrainingError(FashionBrowserError):
    """A training run can't start or go on."""


class CancelledError(FashionBrowserError):
    """Raised by a progress callback to stop the work that called it."""

    def __init__(self, message: str = "Stopped on request.") -> None:
        super().__init__(message)
