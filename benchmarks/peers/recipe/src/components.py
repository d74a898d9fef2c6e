"""Item-based filtering on Storm as it is usually written: a tuple per pair, state in Redis."""

import json
from collections import Counter
from math import sqrt

from kafka import KafkaConsumer
from redis import Redis
from streamparse import Bolt, Spout, Stream

WINDOW, NEIGHBOURS = 20, 50


def connect(conf):
    return Redis.from_url(conf["recipe.redis"], decode_responses=True)


class Events(Spout):
    outputs = ("user", "item")

    def initialize(self, conf, context):
        self.redis, self.records = connect(conf), []
        self.consumer = KafkaConsumer(
            "events", bootstrap_servers=conf["recipe.kafka"], auto_offset_reset="earliest"
        )

    def next_tuple(self):
        if not self.records:
            polled = self.consumer.poll(timeout_ms=10).values()
            self.records = [record for records in polled for record in reversed(records)]
        if self.records:
            record = self.records.pop()
            event = json.loads(record.value)
            self.emit([event["user"], event["item"]], tup_id=f"{record.partition}:{record.offset}")

    def ack(self, tup_id):
        self.redis.incr("done")

    def fail(self, tup_id):
        self.redis.incr("failed")


class RedisBolt(Bolt):
    def initialize(self, conf, context):
        self.redis = connect(conf)

    def together(self):
        return self.redis.pipeline(transaction=False)


class History(RedisBolt):
    outputs = (
        Stream(["item", "other"], name="pairs"),
        Stream(["item"], name="items"),
        Stream(["user", "window"], name="users"),
    )

    def process(self, tup):
        user, item = tup.values
        key = f"window:{user}"
        new, window = self.together().sadd(f"seen:{user}", item).lrange(key, 0, -1).execute()
        if new:
            self.together().lpush(key, item).ltrim(key, 0, WINDOW - 1).execute()
            self.emit([item], stream="items")
            for other in window:
                self.emit([item, other], stream="pairs")
                self.emit([other, item], stream="pairs")
            self.emit([user, json.dumps([item, *window][:WINDOW])], stream="users")


class ItemCount(RedisBolt):
    def process(self, tup):
        self.redis.hincrby("users", tup.values.item)


class Similarity(RedisBolt):
    def process(self, tup):
        item, other = tup.values
        commands = self.together().hincrby(f"both:{item}", other).hmget("users", item, other)
        both, (users, others) = commands.execute()
        self.redis.zadd(f"similar:{item}", {other: both / sqrt(int(users or 1) * int(others or 1))})


class Refresh(RedisBolt):
    def process(self, tup):
        user, commands, scores = tup.values.user, self.together(), Counter()
        for item in json.loads(tup.values.window):
            commands.zrevrange(f"similar:{item}", 0, NEIGHBOURS - 1, withscores=True)
        *neighbours, seen = commands.smembers(f"seen:{user}").execute()
        for nearest in neighbours:
            scores.update({item: score for item, score in nearest if item not in seen})
        self.redis.set(f"list:{user}", json.dumps(scores.most_common(10)))
