"""Timing whole commands, and writing the workflows that they run."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

COMMAND = [sys.executable, "-m", "uqsweep"]


class Cost(NamedTuple):
    seconds: float
    driver_bytes: int  # peaks of resident memory
    worker_bytes: int


def measure(arguments, *, cores=None, watch_memory=False):
    """The wall time of a command, confined with all its processes to `cores` cores."""
    chosen = sorted(os.sched_getaffinity(0))[:cores]
    started, peaks = time.perf_counter(), {}
    process = psutil.Popen(
        list(map(str, arguments)),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: os.sched_setaffinity(0, chosen),
    )
    while watch_memory and process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            for each in (process, *process.children(recursive=True)):
                peaks[each.pid] = max(peaks.get(each.pid, 0), each.memory_info().rss)
        time.sleep(0.1)
    errors = process.communicate()[1]
    if process.returncode:
        raise RuntimeError(errors.decode())
    return Cost(time.perf_counter() - started, peaks.pop(process.pid, 0), max(peaks.values(), default=0))


def span(start, stop, num):
    return {"start": start, "stop": stop, "num": num}


def write_workflow(path, study):
    Path(path).write_text("[studies.study]\n" + "".join(f"{k} = {_toml(v)}\n" for k, v in study.items()))
    return path


def _toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    return json.dumps(value)


def chain_bounds(n_beta, n_h):
    pairs = {"pair": {"baseline": "ising_1d", "alternative": "mean_field_1d"}}
    return {"kind": "bounds", "pairs": pairs, "beta": span(0.05, 1.9, n_beta), "h": span(-0.9, 1.1, n_h)}


def metropolis(model, size, beta, sweeps, h=0.0):
    length = {"replicas": 64, "sweeps": sweeps, "burn_in": sweeps // 10}
    return {"kind": "simulate", "model": model, "size": size, "beta": beta, "h": h} | length
