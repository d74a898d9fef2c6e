"""From a catalogue field's value to the items that have it, so that a narrow filter can be filled.

Each value has a row in each key group, with that group's items: the task that has an item
also has every row that the item is in.
"""

import numpy as np

from stormrec.columns.index import KEY_GROUPS, among, group, key_groups, unique
from stormrec.columns.kernel import Array
from stormrec.columns.rows import Rows
from stormrec.counting.keys import extend
from stormrec.state.model import FACET, Source
from stormrec.state.table import Table

EVERY_ITEM = np.zeros(1, FACET)
"""A facet that all known items have."""


def items_with(source: Source, facets: Array) -> Array:
    """The items that have each of the facets in turn, in no particular order."""
    groups = np.tile(np.arange(KEY_GROUPS, dtype=np.uint8), len(facets))
    return source.get("postings", _keys(facets.repeat(KEY_GROUPS), groups)).tails


def by_age(source: Source, groups: Array) -> Rows:
    """A row for each of the key groups: its items, the newest last."""
    return source.get("postings", _keys(EVERY_ITEM, groups.astype(np.uint8)))


def enrol(table: Table, items: Array) -> None:
    items = unique(items)  # several clean tasks may each have met the same new item
    _edit(table, _keys(EVERY_ITEM, key_groups(items)), items, np.ones(len(items), np.bool_))


def strike(table: Table, items: Array) -> None:
    _edit(table, _keys(EVERY_ITEM, key_groups(items)), items, np.zeros(len(items), np.bool_))


def replace(table: Table, before: Rows, after: Rows) -> None:
    """Move items from the facets that they had to those that they have."""
    both = Rows.concat([before, after])
    items = both.keys.repeat(both.lengths)
    keys, old = _keys(both.tails, key_groups(items)), len(before.tails)
    marks = extend(keys, items)
    changed = ~np.concatenate([among(marks[:old], marks[old:]), among(marks[old:], marks[:old])])
    _edit(table, keys[changed], items[changed], changed.nonzero()[0] >= old)


def _keys(facets: Array, groups: Array) -> Array:
    mixed = extend(extend(facets["field"], facets["value"]) + groups + np.uint64(1), groups)
    return mixed - mixed % np.uint64(KEY_GROUPS) + groups


def _edit(table: Table, keys: Array, items: Array, adding: Array) -> None:
    if not len(keys):
        return
    old = table.get(unique(keys))
    owners = old.keys.repeat(old.lengths)
    kept = ~among(extend(owners, old.tails), extend(keys[~adding], items[~adding]))
    new_keys, offsets, rows = group(np.concatenate([owners[kept], keys[adding]]))
    members = np.concatenate([old.tails[kept], items[adding]])[rows]
    table.put(Rows.of_tails(new_keys, members, offsets))
    table.delete(old.keys[~among(old.keys, new_keys)])
