"""Audit a fold by listing its hours one by one, which is not how the split was made."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wildfire_assets.windows.cutting import hour_of
from wildfire_assets.windows.network import LOOK_BACK_HOURS
from wildfire_assets.windows.protocols import CONTEXT_HOURS, PAPER_PROTOCOLS, TARGET_HOURS, Fold

WINDOW_OFFSETS = np.arange(1 - CONTEXT_HOURS, TARGET_HOURS + 1)
_TARGET_OFFSETS = WINDOW_OFFSETS[CONTEXT_HOURS:]


def with_hour_keys(windows: pl.DataFrame, *by: str) -> pl.DataFrame:
    """Add `key`: the origin's hour, moved to a range of its own for each value of `by`."""
    hour = hour_of(pl.col("origin_utc"))
    group = pl.struct(by).rank("dense").cast(pl.Int64) if by else pl.lit(0, pl.Int64)
    span = hour.max() - hour.min() + LOOK_BACK_HOURS + TARGET_HOURS  # Close keys are quick to find.
    return windows.with_columns(key=group * span + hour)


def count_leaks(fold: Fold, windows: pl.DataFrame) -> dict[str, int]:
    """Count each kind of overlap that the fold's protocol forbids. All must be zero."""
    is_test = pl.col("role") == "test"
    test, rest = windows.filter(is_test), windows.filter(~is_test)
    leaks = {"incidents_on_both_sides": len(set(test["incident_id"]) & set(rest["incident_id"]))}
    if fold.protocol == "paper":
        return leaks
    keyed = with_hour_keys(windows, *(["station_id"] if fold.protocol == "paper-purged" else []))
    train, validation, held_out = (
        _hours(keyed, role, WINDOW_OFFSETS, distinct=True)
        for role in ("train", "validation", "test")
    )
    leaks["test_hours_in_training"] = _shared(held_out, train)
    leaks["test_hours_in_validation"] = _shared(held_out, validation)
    leaks["validation_hours_in_training"] = _shared(validation, train)
    if fold.protocol == "forward":
        last_hour = pl.col("origin_utc") + pl.duration(hours=TARGET_HOURS)
        leaks["windows_from_the_future"] = rest.filter(last_hour.dt.year() >= fold.number).height
    return leaks


def count_hour_leaks(fold: Fold, windows: pl.DataFrame, hours: pl.DataFrame) -> dict[str, int]:
    """The same for the network's hours, with the week that a test origin then looks back on."""
    free = hours.filter(pl.col("role") != "test")
    both = [windows.filter(role="test"), free.rename({"time_utc": "origin_utc"})]
    by = ["station_id"] if fold.protocol in PAPER_PROTOCOLS else []
    keyed = with_hour_keys(
        pl.concat(f.select("station_id", "origin_utc", "role") for f in both), *by
    )
    seen = _hours(keyed, "test", np.arange(1 - LOOK_BACK_HOURS, TARGET_HOURS + 1), distinct=True)
    used = keyed.filter(pl.col("role") != "test")["key"].to_numpy()
    leaks = {"test_hours_left_free": int(np.isin(used, seen).sum())}
    if fold.protocol == "forward":
        leaks["hours_from_the_future"] = int((free["time_utc"].dt.year() >= fold.number).sum())
    return leaks


def leaked_target_share(windows: pl.DataFrame) -> float | None:
    """The share of scored test hours that are also training targets at the same station."""
    keyed = with_hour_keys(windows, "station_id")
    test = _hours(keyed, "test", _TARGET_OFFSETS, distinct=False)
    train = _hours(keyed, "train", _TARGET_OFFSETS, distinct=True)
    return float(np.isin(test, train).mean()) if test.size else None


def _shared(hours: NDArray[np.int64], others: NDArray[np.int64]) -> int:
    return len(np.unique(hours[np.isin(hours, others)]))


def _hours(
    keyed: pl.DataFrame, role: str, offsets: NDArray[np.int64], *, distinct: bool
) -> NDArray[np.int64]:
    origins = keyed.filter(pl.col("role") == role)["key"]
    origins = origins.unique() if distinct else origins
    return np.ravel(origins.to_numpy()[:, None] + offsets)
