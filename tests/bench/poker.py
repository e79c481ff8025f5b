"""Poker hands, dealt by the rules."""

from typing import Any

import numpy as np
import pandas as pd

POKER_ROWS = 1_000_000


def deal_poker(hands: int, seed: int) -> Any:
    """Five cards' suits and ranks, and their class from 0 (nothing) to 9 (a royal flush)."""
    deck = np.tile(np.arange(52, dtype=np.int8), (hands, 1))
    suits, ranks = np.divmod(np.random.default_rng(seed).permuted(deck, axis=1)[:, :5], 13)
    # Each of these patterns has its own number of pairs of cards with equal ranks.
    pairs = ((ranks[:, :, None] == ranks[:, None, :]).sum(axis=(1, 2)) - 5) // 2
    ordered = np.sort(ranks, axis=1)
    to_ace = (ordered == [0, 9, 10, 11, 12]).all(axis=1)
    straight = (pairs == 0) & ((ordered[:, 4] - ordered[:, 0] == 4) | to_ace)
    flush = (suits == suits[:, :1]).all(axis=1)
    from_royal_flush_down = [
        flush & to_ace,
        flush & straight,
        pairs == 6,
        pairs == 4,
        flush,
        straight,
        pairs == 3,
        pairs == 2,
        pairs == 1,
    ]
    columns = {
        f"{name}{card + 1}": values[:, card] + 1
        for card in range(5)
        for name, values in (("suit", suits), ("rank", ranks))
    }
    return pd.DataFrame(columns | {"class": np.select(from_royal_flush_down, range(9, 0, -1))})
