"""Time a function, or the command line with all the processes that it starts."""

import subprocess
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

from tests.processes import COMMAND, environment


class Cost(NamedTuple):
    seconds: float
    peak_gb: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.peak_gb:.2f} GB"


def timed(function, *arguments, **options):
    began = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - began, result


def timed_command(*arguments, **settings):
    return timed_process([*COMMAND, *map(str, arguments)], **settings)


def timed_process(command, **settings):
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(command, env=environment(**settings), stdout=subprocess.DEVNULL)
    while True:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        with suppress(psutil.TimeoutExpired):
            if process.wait(0.25):
                raise SystemExit(f"{command} failed")
            return Cost(time.perf_counter() - began, peak / 1e9)


def report(what, figure):
    print(f"{what}: {figure}", flush=True)
