"""What wraps every command that works on events."""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from typing import Any

from stormrec.cli.output import note

_COMPILING_ONCE = "Compiling for this machine: about half a minute, on first use only."
_COMPILING_EACH_TIME = (
    "Compiling for this machine: about half a minute. To do so only once, set NUMBA_CACHE_DIR "
    "to a folder that you can write in."
)


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Goes under `@app.command()`. Spreads each dataclass parameter into its options."""
    own = inspect.signature(function).parameters
    groups: dict[str, Any] = {n: p.annotation for n, p in own.items() if is_dataclass(p.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(function)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{member: values.pop(member) for member in members[name]})
        explain_compiling()
        function(**values)

    spread = [parameter for name, parameter in own.items() if name not in groups]
    spread += [parameter for group in members.values() for parameter in group.values()]
    run.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in spread]
    )
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    return run


def explain_compiling() -> None:
    """From now on, say why the command waits if a kernel has to be compiled."""
    from numba.core import event

    class Notice(event.Listener):
        given = False

        def on_start(self, started: event.Event) -> None:
            if not Notice.given:
                Notice.given = True
                is_kept = started.data["dispatcher"].stats.cache_path
                note(_COMPILING_ONCE if is_kept else _COMPILING_EACH_TIME)

        def on_end(self, _: event.Event) -> None:
            pass

    event.register("numba:compile", Notice())
