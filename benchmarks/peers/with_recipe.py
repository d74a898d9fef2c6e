"""The topology in recipe/, on the stack and with the Storm options that stormrec's runs on.

It would take hours to reach the middle of a log, so its state there is put into Redis in bulk: each
item's count of users, its 50 best pairs, and the histories of the users to come. Leaving out the
other pairs favours it, as its sorted sets stay small.
"""

import json
import shutil
import time
from pathlib import Path

import polars as pl
from kafka import KafkaProducer
from peers.method import NEIGHBOURS, WINDOW, Figures, halves, main
from redis import Redis
from rig import Project, fresh_stack, until

from stormrec.stack import Stack

WARMING = 8  # seconds, for the JVM's compiler
MOST_RATE = 2000  # events a second, for which there are enough in Kafka


def best_pairs(firsts: pl.DataFrame, users: pl.DataFrame) -> pl.LazyFrame:
    by_user = firsts.lazy().sort("user", maintain_order=True)
    pairs = pl.concat(
        by_user.with_columns(other=pl.col("item").shift(gap))
        .filter(pl.col("user") == pl.col("user").shift(gap))
        .select("item", "other")
        for gap in range(1, WINDOW + 1)
    )
    pairs = pl.concat([pairs, pairs.select(item="other", other="item")])
    return (
        pairs.group_by("item", "other")
        .len("both")
        .join(users.lazy(), on="item")
        .join(users.lazy().select(other="item", others="users"), on="other")
        .with_columns(score=pl.col("both") / pl.col("users").sqrt() / pl.col("others").sqrt())
        .group_by("item")
        .agg(pl.col("other", "both", "score").top_k_by("score", NEIGHBOURS))
    )


def preload(redis: Redis, past: pl.DataFrame, coming: pl.DataFrame) -> None:
    firsts = past.select("user", "item").unique(keep="first", maintain_order=True)
    users, commands = firsts.group_by("item").len("users"), redis.pipeline(transaction=False)
    commands.hset("users", mapping=dict(users.iter_rows()))
    for item, others, both, scores in best_pairs(firsts, users).collect().iter_rows():
        commands.hset(f"both:{item}", mapping=dict(zip(others, both, strict=True)))
        commands.zadd(f"similar:{item}", dict(zip(others, scores, strict=True)))
    returning = firsts.filter(pl.col("user").is_in(coming["user"].implode()))
    for user, items in returning.group_by("user").agg("item").iter_rows():
        commands.sadd(f"seen:{user}", *items).lpush(f"window:{user}", *items[-WINDOW:])
    commands.execute()


def feed(stack: Stack, events: pl.DataFrame) -> None:
    producer = KafkaProducer(bootstrap_servers=stack.ports.address("kafka"))
    for event in events.iter_rows(named=True):
        producer.send("events", json.dumps(event, default=str).encode(), event["user"].encode())
    producer.close()


def submit(stack: Stack, redis_url: str) -> None:
    folder = stack.home / "recipe"
    folder.mkdir()
    project = Project(folder, stack)
    for name in ("src", "topologies"):
        shutil.rmtree(folder / name)
        shutil.copytree(Path(__file__).with_name("recipe") / name, folder / name)
    project.sparse("submit", RECIPE_KAFKA=stack.ports.address("kafka"), RECIPE_REDIS=redis_url)


def storm(log: Path, budget: float) -> Figures:
    past, future = halves(log)
    coming = future[: int((WARMING + budget) * MOST_RATE)]
    with fresh_stack() as stack:
        url = f"redis://{stack.ports.address('redis')}"
        redis = Redis.from_url(url, socket_timeout=60)
        preload(redis, past, coming)
        feed(stack, coming)
        submit(stack, url)
        until(lambda: redis.get("done"))
        time.sleep(WARMING)
        before = int(redis.get("done"))
        time.sleep(budget)
        done, failed, lists = int(redis.get("done")), redis.get("failed"), redis.keys("list:*")
    if failed or not lists:
        raise SystemExit(
            f"The recipe failed {int(failed or 0)} tuples, and wrote {len(lists)} lists."
        )
    if done == coming.height:
        raise SystemExit("The recipe ran out of events. Give a longer log, or fewer --seconds.")
    return {
        "rate": (done - before) / budget,
        "method": f"{done - before:,} events acked in {budget:g} s, after {WARMING} s of warming, "
        f"from the middle of the log, with histories, counts and {NEIGHBOURS} pairs an item loaded",
    }


if __name__ == "__main__":
    main(storm)
