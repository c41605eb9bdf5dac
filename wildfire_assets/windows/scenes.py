"""All stations at each of some origins: what a model that corrects across stations works on."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import polars as pl

from wildfire_assets.windows.design import Array
from wildfire_assets.windows.gaps import bridged
from wildfire_assets.windows.network import Network
from wildfire_assets.windows.protocols import CONTEXT_HOURS, TARGET_HOURS


@dataclass(frozen=True)
class Scenes:
    """Each is `[origin, station, hour]`. A target that was not observed is NaN.

    So is the whole context, and the forecast, of a station that takes no part at an origin.
    """

    context: Array
    target: Array
    forecast: Array

    @classmethod
    def of(cls, context: Array, target: Array, most_missing: float) -> Self:
        takes_part = np.isnan(context).mean(axis=2) <= most_missing
        kept = np.full_like(context, np.nan)
        kept[takes_part] = bridged(context[takes_part])
        return cls(kept, np.where(takes_part[..., None], target, np.nan), target * np.nan)

    @classmethod
    def in_benchmark(cls, network: Network, station_ids: list[str], origins: pl.Series) -> Self:
        """As the benchmark has it, a station takes part only with its 48 hours whole."""
        hours = np.full(
            (len(origins), len(station_ids), CONTEXT_HOURS + TARGET_HOURS), np.nan, "f4"
        )
        anchors = pl.DataFrame(
            {"station_id": network.stations["station_id"][0], "origin_utc": origins}
        )
        places = {station: place for place, station in enumerate(station_ids)}
        span = np.arange(1 - CONTEXT_HOURS, TARGET_HOURS + 1)
        for block in network.blocks(anchors):
            place = np.array([places.get(each, -1) for each in block.stations["station_id"]])
            cut = block.pm25[place >= 0][:, block.column[:, None] + span]
            hours[np.ix_(block.rows, place[place >= 0])] = cut.swapaxes(0, 1)
        return cls.of(hours[..., :CONTEXT_HOURS], hours[..., CONTEXT_HOURS:], most_missing=0)

    @property
    def takes_part(self) -> Array:
        return np.asarray(~np.isnan(self.context[..., 0]))

    def with_forecasts(self, paths: Array) -> Self:
        """From a path for each station that takes part, in the order of `takes_part`."""
        forecast = np.full_like(self.target, np.nan)
        forecast[self.takes_part] = paths[:, : forecast.shape[2]]
        return type(self)(self.context, self.target, forecast)

    def __getitem__(self, origins: Array) -> Self:
        return type(self)(*(getattr(self, field.name)[origins] for field in fields(self)))

    def __len__(self) -> int:
        return len(self.context)
