"""A simulated year at ten times the benchmark paper's size, for timings alone."""

from datetime import datetime, timedelta

import numpy as np
from scipy.signal import lfilter

from wildfire_assets.simulation.season import YEAR, Fire, Season, Station

STATIONS, FIRES, HOURS, REPORTED_HOURS = 800, 14_000, 8760, 8125


def tenfold_season():
    """Like the real archive's, its recorded spans are far longer than its fires burn."""
    random = np.random.default_rng(0)

    def place():
        return round(random.uniform(33, 41.5), 4), round(random.uniform(-123.5, -116), 4)

    fires = []
    for number in range(FIRES):
        started = datetime(YEAR, 1, 28, 3) + timedelta(hours=int(random.integers(24 * 270)))
        ended = started + timedelta(days=int(random.integers(20, 87)))
        fires.append(
            Fire(f"Simulated {number}", *place(), int(random.lognormal(5.5, 2)), started, ended)
        )
    haze = lfilter([1], [1, -0.97], random.normal(0, 0.2, (STATIONS, HOURS)))
    pm25 = (8 * np.exp(haze)).round(1)
    pm25[:, : HOURS - REPORTED_HOURS] = np.nan
    return Season(fires, [Station(10_000 + n, *place(), hours) for n, hours in enumerate(pm25)])
