"""Time every command, the Python API and the UI. Give it `demo`, `reference` or `tenfold`.

Models that take minutes have benchmarks of their own, so the budgets here are small.
"""

import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from benchmarks.harness import report, timed, timed_command, timed_process
from benchmarks.tenfold import tenfold_season
from tests.fakes import query
from tests.processes import ReplayServer, running_ui, wait_until
from wildfire_assets.simulation.season import DEMO_DAY, simulate_season
from wildfire_assets.simulation.server import SimulatedServices, serve

NAIVE = "persistence,seasonal_naive"
HOURS = "SELECT station_id, time_utc, pm25 FROM station_hours"
EXPORTS = {
    "hours.csv": HOURS,
    "stations.csv": "SELECT station_id, name, latitude, longitude FROM stations",
    "fires.csv": "SELECT name, latitude, longitude, started_utc, ended_utc FROM incidents",
}
NOTEBOOK = """from wildfire_assets.api import open_lake, score
lake = open_lake()
lake.panel()
test = lake.windows().filter(role="test")
score(test, test["context"].to_numpy()[:, -24:])"""
LAUNCH = """mutation { launchRun(executionParams: {
    selector: {repositoryLocationName: "%s", repositoryName: "__repository__",
        jobName: "evaluate_fold", assetSelection: [{path: ["windows"]}]},
    executionMetadata: {tags: [{key: "dagster/partition", value: "episodes-0"}]}
}) { ... on LaunchRunSuccess { run { runId } } } }"""


@contextmanager
def sources(size):
    """Yield the settings, the years to crawl, and a day to forecast on."""
    if size == "reference":
        with ReplayServer() as server:
            yield server.settings | {"today": "2024-01-03"}, "2013-2023", "2019-10-27"
        return
    season = simulate_season() if size == "demo" else tenfold_season()
    with serve(SimulatedServices(season)) as url:
        addresses = {"aqmis_url": url, "calfire_url": url, "request_interval_s": 0}
        yield addresses | {"today": "2021-12-31"}, "2021", DEMO_DAY


def materialize_in_the_ui(folder, settings):
    """Through the request that the Materialize button sends."""

    def ask(text):
        return httpx.post(f"{url}/graphql", json={"query": text}, timeout=120).json()["data"]

    def has_ended():
        status = ask(f'{{ runOrError(runId: "{run}") {{ ... on Run {{ status }} }} }}')
        assert status["runOrError"]["status"] != "FAILURE"
        return status["runOrError"]["status"] == "SUCCESS"

    (settings["lake"] / "windows/episodes-0.parquet").unlink()
    began = time.perf_counter()
    with running_ui(folder / "ui.log", **settings) as url:
        listing = "{repositoriesOrError {... on RepositoryConnection {nodes {location {name}}}}}"
        nodes = wait_until(lambda: ask(listing)["repositoriesOrError"]["nodes"], every=0.5)
        report("ui, until it lists the assets", f"{time.perf_counter() - began:.1f} s")
        run = ask(LAUNCH % nodes[0]["location"]["name"])["launchRun"]["run"]["runId"]
        report("A fold's windows from the UI", f"{timed(wait_until, has_ended, 600, 0.5)[0]:.1f} s")


def main(size, folder):
    def command(label, *arguments, **more):
        report(label, timed_command(*arguments, **settings | more))

    with sources(size) as (given, years, day):
        settings = given | {"lake": folder / "lake", "nightly_models": NAIVE}
        command("ingest", "ingest", "--years", years)
        command(
            "sql, a maximum for each station",
            "sql",
            "SELECT max(pm25) FROM station_hours GROUP BY station_id",
        )
        command("sql --format csv, the panel", "sql", HOURS, "--format", "csv")
        for name, sql in EXPORTS.items():
            command(f"sql --output {name}", "sql", sql, "--output", folder / name)
        command("import", "import", *(folder / name for name in EXPORTS), lake=folder / "imported")
        for protocol in ("episodes", "paper"):
            command(
                f"run, to {protocol} windows",
                "run",
                "--no-crawl",
                "--protocol",
                protocol,
                "--models",
                "none",
            )
        report("Sizes", query(settings["lake"], "SELECT protocol, windows FROM dataset_summary"))
        for label in ("run, two naive models and the report", "run, with nothing to do"):
            command(label, "run", "--no-crawl", "--models", NAIVE)
        command("nightly, with nothing new", "nightly")
    report(
        "Python: panel, windows and score",
        timed_process([sys.executable, "-c", NOTEBOOK], **settings),
    )
    for label in ("forecast, the first, at one epoch", "forecast"):
        command(label, "forecast", "--no-crawl", today=day, max_epochs=1)
    command("report", "report")
    materialize_in_the_ui(folder, settings)
    studied = ("--network", "california")
    command("study beijing --models ridge", "study", "beijing", *studied, "--models", "ridge")
    options = ("--variable", "pm25", "--backbone", "seasonal_naive", "--variants", "none")
    command("study graph", "study", "graph", *studied, *options, "--stride", 241, graph_epochs=1)


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        main(sys.argv[1], Path(name))
