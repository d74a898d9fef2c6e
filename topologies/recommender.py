"""The recommender's topology: a spout, and a bolt for each stage, wired as the stages declare.

The settings are read here, on the machine that submits, and travel in the topology's config.
"""

import importlib
import sys
from typing import Any

from streamparse import Grouping, Topology
from streamparse.thrift import GlobalStreamId

from bolts.base import StageBolt
from multilang.component import SETTINGS_KEY
from spouts.events import EventSpout
from stormrec.cluster.archive.folder import location
from stormrec.cluster.protocol.plan import SPOUT, Plan
from stormrec.errors import SettingsError
from stormrec.settings import Settings, load_settings
from stormrec.settings.fields import seconds
from stormrec.stack import local_run


def components(plan: Plan) -> dict[str, Any]:
    specs = {SPOUT.component: EventSpout.spec(name=SPOUT.component)}
    for name, stage in plan.stages.items():
        importlib.import_module(f"bolts.{name}")
        bolt = next(bolt for bolt in StageBolt.__subclasses__() if bolt.stage is type(stage))
        senders = {SPOUT.component, *(edge.sender for edge in plan.into(name))}
        inputs = {GlobalStreamId(sender, "default"): Grouping.DIRECT for sender in sorted(senders)}
        specs[name] = bolt.spec(name=name, inputs=inputs, par=len(plan.tasks(name)))
    return specs


def storm_config(settings: Settings) -> dict[str, Any]:
    timeout, workers = round(seconds(settings.topology.timeout)), settings.topology.workers
    # A worker has another folder and environment, so it would find another place.
    topology = settings.topology.model_copy(update={"archive": str(location(settings))})
    return {
        SETTINGS_KEY: settings.model_copy(update={"topology": topology}).model_dump_json(),
        "topology.message.timeout.secs": timeout,
        # Later than any tuple's, so that a stall costs a replay before it costs a worker.
        "topology.subprocess.timeout.secs": max(3 * timeout, 60),
        "topology.max.spout.pending": None,  # the spout keeps its own window
        **({"topology.workers": workers} if workers else {}),
    }


local_run.install()
try:
    PLAN = Plan(load_settings())
except SettingsError as error:
    sys.exit(f"error: {error}")


class Recommender(Topology):
    config = storm_config(PLAN.settings)
    vars().update(components(PLAN))
