"""A network's readings as dense tables of stations by hours."""

import numpy as np
import polars as pl

from wildfire_assets.windows.cutting import hour_of
from wildfire_assets.windows.design import Array

_MARGIN_H = 96  # Empty hours before the first, as far as any study looks back.


class Calendar:
    """A network's variables as `[station, hour]`, on a complete calendar with NaN in its gaps."""

    def __init__(self, hours: pl.DataFrame, timezone: str) -> None:
        self.timezone, self.station_ids = timezone, hours["station_id"].unique().sort()
        self.variables = [name for name in hours.columns[2:] if hours[name].count()]
        clock = hours.select(hour_of(pl.col("time_utc"))).to_series().to_numpy()
        self.first_hour = int(clock.min()) - _MARGIN_H
        self._hours, self._columns = hours, clock - self.first_hour
        self._rows = (hours["station_id"].rank("dense") - 1).to_numpy()
        self._tables: dict[str, Array] = {}

    def __getitem__(self, variable: str) -> Array:
        if variable not in self._tables:
            shape = (len(self.station_ids), self._columns.max() + 1)
            self._tables[variable] = table = np.full(shape, np.nan, np.float32)
            table[self._rows, self._columns] = self._hours[variable].to_numpy()
        return self._tables[variable]

    def times_utc(self, columns: Array) -> pl.Series:
        return pl.Series(
            "time_utc", (columns + self.first_hour).astype("datetime64[h]").astype("datetime64[us]")
        )
