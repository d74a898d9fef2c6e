"""Once a store has failed, requests are refused at once, and only a probe waits for it."""

import asyncio
import logging
from collections.abc import Callable

from stormrec.errors import SettingsError, StoreError, UnavailableError
from stormrec.service.refusal import Refusal, unavailable

OUTAGES = (UnavailableError, StoreError, SettingsError)
"""The errors that are no fault of the request."""

_PROBE_EVERY = 0.25  # seconds

_log = logging.getLogger(__name__)


class Breaker:
    def __init__(self, name: str, probe: Callable[[], object]) -> None:
        self._name, self._probe = name, probe
        self.trouble: str | None = None

    def check(self) -> None:
        if self.trouble:
            raise unavailable(self.trouble)

    def trip(self, error: Exception) -> Refusal:
        if not self.trouble:
            _log.error("%s are refused for now. %s", self._name, error)
            self._mending = asyncio.create_task(self._mend())
        self.trouble = str(error)
        return unavailable(error)

    async def _mend(self) -> None:
        while self.trouble:
            await asyncio.sleep(_PROBE_EVERY)
            try:
                await asyncio.to_thread(self._probe)
                self.trouble = None
            except Exception as error:  # whatever it is, giving up would refuse for ever
                self.trouble = str(error) or type(error).__name__
        _log.info("%s work again.", self._name)
