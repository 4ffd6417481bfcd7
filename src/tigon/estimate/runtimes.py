"""How much longer a running job will take: by its limit, by its owner's last two jobs, and by a model."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from polars import col
from sklearn.ensemble import HistGradientBoostingRegressor

from tigon.realtime.victims import Integers, Numbers

from .history import History

METHODS = {"limits": "the users' time limits", "last_two": "the average of each user's last two jobs"}
METHODS |= {"model": "the model"}


def model(quantile: float, monotone: list[int] | None = None) -> HistGradientBoostingRegressor:
    return HistGradientBoostingRegressor(
        loss="quantile",
        quantile=quantile,
        max_iter=150,
        learning_rate=0.07,
        max_leaf_nodes=24,
        min_samples_leaf=40,
        early_stopping=False,
        monotonic_cst=monotone,
        random_state=0,
    )


class Runtimes:
    """Of each job, it uses only what was known when that job started."""

    def __init__(self, history: History) -> None:
        self.history, self._model = history, model(0.5)
        limit, ran = col("limit").cast(pl.Float32), (col("end") - col("start")).cast(pl.Float32)
        jobs = history.jobs.select(
            "start", "end", "nodes", limit, col("user").to_physical().fill_null(2**32 - 1), ran=ran
        )
        ended = jobs.filter(col("end") <= history.log.last).sort("end", maintain_order=True)

        def recent(values: pl.Expr, count: int, *within: str) -> pl.Expr:
            return values.rolling_mean(count, min_samples=1).over("user", *within)

        known = jobs.with_row_index().sort("start", maintain_order=True)
        by_user = {"last_two": recent(col("ran"), 2), "last": col("ran"), "last_ten": recent(col("ran"), 10)}
        by_user |= {"share": recent(col("ran") / col("limit"), 5), "last_limit": col("limit")}
        alike = {"alike": col("ran"), "alike_three": recent(col("ran"), 3, "limit")}
        for keys, features in ((["user"], by_user), (["user", "limit"], alike)):
            past = ended.select(*keys, at="end", **features)
            known = known.join_asof(past, left_on="start", right_on="at", by=keys, check_sortedness=False).drop("at")
        self._known = known.sort("index").select("limit", "nodes", *by_user, *alike).cast(pl.Float32)
        self._usual = 1.0

    def _baselines(self, rows: Integers) -> dict[str, Numbers]:
        known = self._known[rows]
        pairs = {"limits": ("limit", "last_two"), "last_two": ("last_two", "limit")}
        guesses = {name: pl.coalesce(*pair, self._usual) for name, pair in pairs.items()}
        guesses["last_two"] = pl.min_horizontal(guesses["last_two"], "limit")  # no job outruns its limit
        return {name: each.to_numpy() for name, each in known.select(**guesses).to_dict().items()}

    def _features(self, rows: Integers, age: Numbers) -> tuple[Numbers, Numbers]:
        """And the scale that the answer is a share of: what is left of the limit."""
        known = self._known[rows].to_numpy().astype(np.float64)
        scale = np.maximum(
            np.where(np.isnan(known[:, 0]), self._baselines(rows)["limits"] + 2 * age, known[:, 0]) - age, 1
        )
        times = known[:, [2, 3, 4, 7, 8]]
        columns = [known, age, age / known[:, 0], (times - age[:, None]) / scale[:, None]]
        # A column with no value at all says nothing, and cannot be binned.
        return np.nan_to_num(np.column_stack(columns), nan=-1e9), scale

    def train(self, rows: Integers, age: Numbers) -> None:
        left = self.history.end[rows] - self.history.start[rows] - age
        self._usual = float(np.median(left + age))
        features, scale = self._features(rows, age)
        self._model.fit(features, left / scale, sample_weight=scale / scale.mean())

    def left(self, rows: Integers, age: Numbers) -> Mapping[str, Numbers]:
        """In seconds, by each method. A job that has outlived the average of two is given until its limit."""
        guessed = self._baselines(rows)
        limits = np.maximum(guessed["limits"] - age, 0)
        features, scale = self._features(rows, age)
        shares = self._model.predict(features) if len(rows) else scale
        most = np.where(self._known["limit"].gather(rows).is_null().to_numpy(), np.inf, 1)
        return {
            "limits": limits,
            "last_two": np.where(guessed["last_two"] > age, guessed["last_two"] - age, limits),
            "model": np.clip(shares, 0, most) * scale,
        }
