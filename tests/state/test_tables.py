from collections import defaultdict

import numpy as np
import pytest

from stormrec.columns.codec import pack, unpack
from stormrec.columns.rows import Rows
from stormrec.stages.records import INCREMENT
from stormrec.state.checkpoint import Checkpointer
from stormrec.state.pair_table import PairTable
from stormrec.state.table import Table

KEYS = np.random.default_rng(0).integers(1, 2**64, 3000, dtype=np.uint64)


def new_table():
    return Table(np.dtype(np.int64), np.dtype(np.int32))


def random_rows(random):
    keys = random.choice(KEYS, random.integers(1, 300))
    heads = random.integers(0, 3, len(keys))
    offsets = np.cumsum([0, *(random.integers(0, 40, len(keys)) * (heads > 0))])
    return Rows(keys, heads, offsets, random.integers(0, 99, offsets[-1], dtype=np.int32))


def as_dict(rows):
    return {k: (rows.heads[n], rows.tail(n).tolist()) for n, k in enumerate(rows.keys.tolist())}


def contents(table):
    return as_dict(table.get(table.keys()))


def sums_in(table):
    rows = table.get(table.keys())
    return {(k, o): total for k, (_, tail) in as_dict(rows).items() for o, total in tail}


class Shelf(dict):
    def keep(self, pieces):
        for piece in pieces:
            earlier = [] if piece.base else self[piece.table, piece.group]
            self[piece.table, piece.group] = [*earlier, piece]

    def load(self, table):
        checkpointer = Checkpointer({"table": table})
        checkpointer.load(piece for pieces in self.values() for piece in pieces)
        return table, checkpointer


@pytest.mark.parametrize("seed", range(3))
def test_a_table_behaves_as_a_dict_through_checkpoints(seed):
    random, shelf, expected = np.random.default_rng(seed), Shelf(), {}
    table, checkpointer = shelf.load(new_table())
    for step in range(1, 201):
        table.put(rows := random_rows(random))
        expected |= as_dict(rows)
        if step % 4 == 0:
            shelf.keep(checkpointer.save())
        if step % 40 == 0:
            table, checkpointer = shelf.load(new_table())
            assert contents(table) == {key: row for key, row in expected.items() if row[0]}
    assert max(map(len, shelf.values())) < 25  # deltas were folded


@pytest.mark.parametrize("seed", range(3))
def test_a_pair_table_sums_as_a_dict_through_checkpoints(seed):
    random, shelf, expected = np.random.default_rng(seed), Shelf(), defaultdict(float)
    table, checkpointer = shelf.load(PairTable())
    for step in range(1, 121):
        items = random.choice(KEYS[:40], 10, replace=False)
        increments = np.empty(300, INCREMENT)
        increments["other"] = np.concatenate([random.permutation(KEYS[:200])[:30] for _ in items])
        increments["together"] = random.integers(-2, 4, 300)
        sums = table.add(Rows.of_tails(items, increments, np.arange(11) * 30))
        for item, (other, amount), (_, total) in zip(
            items.repeat(30).tolist(), increments.tolist(), sums.tails.tolist(), strict=True
        ):
            expected[item, other] = max(expected[item, other] + amount, 0)
            assert total == expected[item, other]
        if step % 7 == 0:  # replace some rows with a part of themselves, or with nothing
            rows = table.get(items)
            table.put(kept := rows.with_entries(random.random(len(rows.tails)) < step % 2 / 2))
            expected = defaultdict(float, {p: t for p, t in expected.items() if p[0] not in items})
            expected |= {(k, o): t for k, (_, tail) in as_dict(kept).items() for o, t in tail}
        if step % 3 == 0:
            shelf.keep(checkpointer.save())
        if step % 30 == 0:
            table, checkpointer = shelf.load(PairTable())
            assert sums_in(table) == {pair: total for pair, total in expected.items() if total}


def test_a_checkpoint_holds_only_what_changed():
    table, checkpointer = Shelf().load(PairTable())
    increments = np.ones(len(KEYS), INCREMENT)
    increments["other"] = KEYS
    table.add(Rows.of_tails(KEYS[:1], increments, np.array([0, len(KEYS)])))
    assert sum(len(piece.data) for piece in checkpointer.save()) > 48_000
    table.add(Rows.of_tails(KEYS[:1], increments[:1], np.array([0, 1])))
    assert sum(len(piece.data) for piece in checkpointer.save()) < 200
    assert not list(checkpointer.save())


def test_memory_levels_off_while_keys_turn_over():
    random, table, sizes = np.random.default_rng(0), new_table(), []
    for _ in range(200):
        rows = random_rows(random)
        rows = rows._replace(keys=random.integers(1, 2**64, rows.size, dtype=np.uint64))
        table.put(rows)
        table.delete(rows.keys)
        sizes.append(table.nbytes)
    assert sizes[-1] < 2 * sizes[20]


def test_rows_survive_cutting_joining_and_packing():
    rows = random_rows(np.random.default_rng(1))
    rows = rows._replace(keys=KEYS[: rows.size])
    odd = np.arange(rows.size) % 2 == 1
    parts = [*rows.where(odd).parts(7), rows.where(~odd), rows.cut(0, 0)]
    joined = Rows.concat(unpack(pack(parts), list[Rows]))
    assert as_dict(joined) == as_dict(rows)
