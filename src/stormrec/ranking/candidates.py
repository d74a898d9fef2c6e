"""Filtering and trends propose: a user's latest items vote for their neighbours."""

from typing import NamedTuple

import numpy as np

from stormrec.columns.index import probe, slots_for
from stormrec.columns.kernel import Array, kernel
from stormrec.columns.rows import Rows
from stormrec.counting.tops import LISTS, TOP_ITEMS
from stormrec.ranking.order import best_few
from stormrec.state.model import ENTRY, ONLY, Source

VOTERS = 50
FILTERED = 80  # candidates from filtering
HOT = (40, 30, 30)  # and from each top list

# Columns of votes: sums over the voters that have the candidate as a neighbour.
RECENT = 0  # similarity, weighted by how recent the voter is among the user's items
FLAT = 1  # similarity
LAST = 2  # similarity to the latest item alone
TIMED = 3  # similarity, weighted by the minutes since
FOLLOWS, FOLLOWS_FLAT = 4, 5  # the share of the voter's users who had it: weighted, and flat
VOTES = 6

_BARRED, _CHOSEN = -1.0, -2.0  # marks in the column of `VOTES`


class Candidates(NamedTuple):
    """For several users at once: user `i` has `items[offsets[i]:offsets[i + 1]]`."""

    offsets: Array
    items: Array
    votes: Array
    voters: Rows  # by user: ENTRYs, the latest first
    shortlists: Rows  # one for each of those


def propose(
    source: Source, histories: Rows, times: Array, seen: bool = False, given: Array | None = None
) -> Candidates:
    """With `seen`, users' own items can be candidates too. With `given`, only those are."""
    offsets, entries, keys = _voters(histories.offsets, histories.tails)
    shortlists = source.get("shortlists", keys)
    found = _propose(
        histories.offsets, histories.tails, offsets, entries, times,
        shortlists.heads, shortlists.offsets, shortlists.tails,
        source.get(TOP_ITEMS, ONLY).tails["id"].copy() if given is None else given,
        given is not None, seen,
    )  # fmt: skip
    return Candidates(*found, Rows(histories.keys, histories.heads, offsets, entries), shortlists)


@kernel
def _voters(offsets: Array, entries: Array) -> tuple[Array, Array, Array]:
    """The items that each user touched last. At equal times, the later first contact is later."""
    voters = np.empty(min(len(entries), VOTERS * (len(offsets) - 1)) + 1, ENTRY)
    ends = np.zeros_like(offsets)
    for user in range(len(offsets) - 1):
        own, count = voters[ends[user] :], 0
        for index in range(offsets[user + 1] - 1, offsets[user] - 1, -1):
            if entries[index].weight > 0 and not entries[index].blocked:
                at = count
                while at and own[at - 1].time < entries[index].time:
                    own[at] = own[at - 1]
                    at -= 1
                own[at] = entries[index]
                count = min(count + 1, VOTERS)
        ends[user + 1] = ends[user] + count
    keys = np.empty(ends[-1], np.uint64)
    for index in range(len(keys)):
        keys[index] = voters[index].id
    return ends, voters[: ends[-1]], keys


@kernel
def _row_of(slots: Array, met: Array, votes: Array, count: int, item: np.uint64) -> tuple[int, int]:
    """The item's row among those met so far, made if need be; and the new count of them."""
    slot = probe(slots, met, item)
    if slots[slot]:
        return slots[slot] - 1, count
    slots[slot], met[count] = count + 1, item
    for column in range(VOTES + 1):
        votes[count, column] = 0
    return count, count + 1


@kernel
def _propose(
    offsets: Array, entries: Array, voter_offsets: Array, voters: Array, times: Array,
    bounds: Array, near_offsets: Array, neighbours: Array, extra: Array, only_extra: bool,
    seen: bool,
) -> tuple[Array, Array, Array]:  # fmt: skip
    """`extra` is the top lists, end to end; or, with `only_extra`, the only candidates."""
    most = len(extra) if only_extra else FILTERED + sum(HOT)
    ends, items = np.zeros_like(offsets), np.empty(most * len(times), np.uint64)
    chosen = np.empty((len(items), VOTES + 1), np.float32)
    for user, now in enumerate(times):
        first, last = voter_offsets[user], voter_offsets[user + 1]
        room = offsets[user + 1] - offsets[user] + near_offsets[last] - near_offsets[first] + most
        slots, met = np.zeros(slots_for(2 * room), np.int32), np.empty(room, np.uint64)
        votes, count = np.empty((room, VOTES + 1), np.float32), 0

        for voter in range(first, last):
            by_rank = 1 / (1 + voter - first)
            by_time = 1 / (1 + max(now - voters[voter].time, 0) / 600)
            for neighbour in neighbours[near_offsets[voter] : near_offsets[voter + 1]]:
                row, count = _row_of(slots, met, votes, count, neighbour.other)
                similarity, follows = neighbour.similarity, neighbour.together / bounds[voter].users
                votes[row, RECENT] += by_rank * similarity
                votes[row, FLAT] += similarity
                votes[row, LAST] += similarity * (voter == first)
                votes[row, TIMED] += by_time * similarity
                votes[row, FOLLOWS] += by_rank * follows
                votes[row, FOLLOWS_FLAT] += follows
                votes[row, VOTES] += 1
        voted = count
        for entry in entries[offsets[user] : offsets[user + 1]]:
            if entry.blocked or not seen:
                row, count = _row_of(slots, met, votes, count, entry.id)
                votes[row, VOTES] = _BARRED

        rows, found = np.empty(FILTERED + len(extra), np.int64), 0
        if not only_extra:
            merits = np.empty(voted, np.float32)
            for row in range(voted):
                merit = votes[row, RECENT] + 0.15 * votes[row, FLAT]
                merits[row] = merit if votes[row, VOTES] > 0 else -1
            for row in best_few(met[:voted], merits, FILTERED):
                rows[found] = row
                found += 1
        length = len(extra) if only_extra else len(extra) // LISTS
        for which in range(1 if only_extra else LISTS):
            wanted = length if only_extra else HOT[which]
            for item in extra[which * length : (which + 1) * length]:
                if wanted:
                    rows[found], count = _row_of(slots, met, votes, count, item)
                    wanted -= votes[rows[found], VOTES] != _BARRED
                    found += 1

        end = ends[user]
        for row in rows[:found]:
            if votes[row, VOTES] >= 0:
                for column in range(VOTES + 1):
                    chosen[end, column] = votes[row, column]
                items[end], votes[row, VOTES] = met[row], _CHOSEN
                end += 1
        ends[user + 1] = end
    return ends, items[: ends[-1]], chosen[: ends[-1]]
