"""The errors that stormrec raises on purpose. Each message names the cause and the cure."""


class StormrecError(Exception):
    """The root of them all: the command line prints these without a traceback."""


class SettingsError(StormrecError, ValueError):
    """The settings cannot be used."""


class InputError(StormrecError, ValueError):
    """A file, a table or an argument cannot be used."""


class StoreError(StormrecError):
    """Stored data cannot be opened or written."""


class UnavailableError(StormrecError):
    """A service is out of reach or not ready. The same call may succeed later."""
