"""The simulated season as a user's three plain tables, moved 20 degrees east of California."""

from datetime import datetime

import numpy as np
import polars as pl

from wildfire_assets.simulation import season


def write_tables(folder, stations=3):
    simulated, times = season.simulate_season(), np.arange(8760).astype("timedelta64[h]")
    times = (np.datetime64(datetime(season.YEAR, 1, 1, 8)) + times).astype("datetime64[us]")
    sites = simulated.stations[:stations]
    hours = (pl.select(station=pl.lit(s.site), time_utc=times, pm25=s.pm25) for s in sites)
    pl.concat(hours).write_parquet(folder / "hours.parquet")
    places = [
        (s.site, f"={s.site}", s.latitude, s.longitude + 20, "America/Chicago") for s in sites
    ]
    columns = ["station", "name", "latitude", "longitude", "timezone"]
    pl.DataFrame(places, columns, orient="row").write_csv(folder / "stations.csv")
    fires = [(f.name, f.latitude, f.longitude + 20, f.started, f.ended) for f in simulated.fires]
    columns = ["name", "latitude", "longitude", "started_utc", "ended_utc"]
    pl.DataFrame(fires, columns, orient="row").write_csv(folder / "fires.csv")
    return [folder / name for name in ("hours.parquet", "stations.csv", "fires.csv")]
