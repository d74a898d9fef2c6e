"""The usual recipe's topology. Whoever submits it says where Kafka and Redis are."""

import os

from components import Events, History, ItemCount, Refresh, Similarity
from streamparse import Grouping, Topology

CONFIG = {
    "recipe.kafka": os.environ["RECIPE_KAFKA"],
    "recipe.redis": os.environ["RECIPE_REDIS"],
    "topology.max.spout.pending": 200,  # keeps every bolt busy, and no tuple times out
}


class Recipe(Topology):
    config = CONFIG
    events = Events.spec()
    history = History.spec(inputs={events: Grouping.fields("user")})
    item_count = ItemCount.spec(inputs={history["items"]: Grouping.fields("item")})
    similarity = Similarity.spec(inputs={history["pairs"]: Grouping.fields("item", "other")}, par=2)
    refresh = Refresh.spec(inputs={history["users"]: Grouping.fields("user")})
