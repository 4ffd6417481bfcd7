"""Slurm's node lists, expanded by the million."""

import polars as pl
from polars import col

from tigon.base.nodelist import MAX_NODES

_ITEM = r"(?:[^,\[\]]|\[\d{1,9}(?:-\d{1,9})?(?:,\d{1,9}(?:-\d{1,9})?)*\])+"
_VALID = rf"^{_ITEM}(?:,{_ITEM})*$"


def expand(lists: pl.Series) -> pl.DataFrame:
    """A row for each node of each list: the list's index, and a number that stands for the node's name.

    A list that is malformed, or longer than Slurm allows, has none.
    """
    table = lists.to_frame("name").with_row_index("row").filter(col("name").str.contains(_VALID))
    table = table.with_columns(col("name").str.extract_all(_ITEM)).explode("name", empty_as_null=False)
    done, refused = [], pl.Series(dtype=pl.UInt32)
    while True:
        folded = col("name").str.contains("[", literal=True)
        done.append(table.filter(~folded).select("row", node=col("name").hash()))
        if not len(table := table.filter(folded)):
            return pl.concat(done).filter(~col("row").is_in(refused.implode()))
        parts = col("name").str.extract_groups(r"^(?P<before>[^\[]*)\[(?P<ranges>[^\]]*)\](?P<after>.*)$")
        table = table.select("row", parts).unnest("name").with_columns(col("ranges").str.split(","))
        bounds = col("ranges").str.split_exact("-", 1).struct.rename_fields(["low", "high"])
        table = table.explode("ranges", empty_as_null=False).with_columns(bounds).unnest("ranges")
        low, high = col("low").cast(pl.Int64), col("high").fill_null(col("low")).cast(pl.Int64)
        sound = ((high >= low).all() & ((high - low + 1).sum() <= MAX_NODES)).over("row")
        refused = pl.concat([refused, table.filter(~sound)["row"]])
        table = table.filter(sound).with_columns(number=pl.int_ranges(low, high + 1))
        number = col("number").cast(pl.String).str.zfill(col("low").str.len_bytes())
        table = table.explode("number", empty_as_null=False).select(
            "row", name=pl.concat_str("before", number, "after")
        )
