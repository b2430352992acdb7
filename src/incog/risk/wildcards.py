"""Class sizes when a missing value matches anything, as sdcMicro counts them with alpha = 1.

Rows that seek matches and rows that offer them are sorted into blocks, one column at a time, so that every pair that
still matches meets in exactly one block. A block that lacks either side is dropped.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from incog.arrays import Bools, Floats, Ints
from incog.progress import announce
from incog.risk.crowds import chance_of_agreeing
from incog.table.classes import find_classes, representatives

_MOST_ENTRIES = 1 << 18  # larger work is halved by block, which bounds memory and stays in the cache


@dataclass(frozen=True)
class _Side:
    records: Ints
    blocks: Ints

    def where(self, chosen: Bools) -> "_Side":
        return _Side(self.records[chosen], self.blocks[chosen])


def wildcard_counts(
    columns: Sequence[Ints], missing_codes: Sequence[int], weights: Floats | None
) -> tuple[Ints, Floats]:
    """For each row, how many rows match it (fk) and their weight (Fk). A missing code of -1 means there is none."""
    announce("Counting matches with wildcards")
    rows = len(columns[0])
    classes = find_classes(columns, rows)
    records = representatives(classes)
    complete = [codes[records] for codes, missing in zip(columns, missing_codes, strict=True) if missing < 0]
    gapped = [(codes[records], missing) for codes, missing in zip(columns, missing_codes, strict=True) if missing >= 0]
    gapped.sort(key=lambda column: chance_of_agreeing(column[0]))  # most telling first
    amounts = [classes.sizes, *([] if weights is None else [np.bincount(classes.labels, weights)])]
    totals = np.zeros((len(amounts), len(records)))

    everyone = _Side(np.arange(len(records)), find_classes(complete, len(records)).labels)
    pending = [(0, everyone, everyone)]
    while pending:
        depth, seekers, offers = pending.pop()
        if not len(seekers.records):
            continue
        first, last = int(seekers.blocks.min()), int(seekers.blocks.max())
        if depth == len(gapped):
            for total, amount in zip(totals, amounts, strict=True):
                np.add.at(total, seekers.records, np.bincount(offers.blocks, amount[offers.records])[seekers.blocks])
        elif first < last and len(seekers.records) + len(offers.records) > _MOST_ENTRIES:
            low_seekers, low_offers = (side.blocks <= (first + last) // 2 for side in (seekers, offers))
            pending.append((depth, seekers.where(low_seekers), offers.where(low_offers)))
            pending.append((depth, seekers.where(~low_seekers), offers.where(~low_offers)))
        else:
            pending.append((depth + 1, *_split(seekers, offers, *gapped[depth])))
    return totals[0].astype(np.int64)[classes.labels], totals[-1][classes.labels]


def _split(seekers: _Side, offers: _Side, codes: Ints, missing: int) -> tuple[_Side, _Side]:
    """A block becomes one for each value, one where only the offer is missing, and one where the seeker is."""
    sought, offered = (codes[side.records].astype(np.int32) for side in (seekers, offers))
    seeks_any, offers_any = sought == missing, offered == missing
    span = int(seekers.blocks.max()) + 1
    meets_blank_offer = ~seeks_any & (np.bincount(offers.blocks[offers_any], minlength=span) > 0)[seekers.blocks]
    meets_blank_seeker = (np.bincount(seekers.blocks[seeks_any], minlength=span) > 0)[offers.blocks]
    blank_offer, blank_seeker, first_value = 0, 1, 2
    parts: list[tuple[_Side, Ints | int]] = [
        (seekers, np.where(seeks_any, blank_seeker, sought + first_value)),
        (seekers.where(meets_blank_offer), blank_offer),
        (offers, np.where(offers_any, blank_offer, offered + first_value)),
        (offers.where(meets_blank_seeker), blank_seeker),
    ]
    records = np.concatenate([side.records for side, _ in parts])
    blocks = np.concatenate([side.blocks for side, _ in parts])
    branches = np.concatenate([np.broadcast_to(branch, len(side.records)) for side, branch in parts])
    split = find_classes([blocks, branches], len(records))
    seeking = len(seekers.records) + np.count_nonzero(meets_blank_offer)
    seekers_in_block = np.bincount(split.labels[:seeking], minlength=len(split.sizes))
    has_both = ((seekers_in_block > 0) & (seekers_in_block < split.sizes))[split.labels]
    return (
        _Side(records[:seeking], split.labels[:seeking]).where(has_both[:seeking]),
        _Side(records[seeking:], split.labels[seeking:]).where(has_both[seeking:]),
    )
