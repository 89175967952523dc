"""The clocks and the command line that the benchmarks share."""

import argparse
import resource
import time

import numpy as np


def seconds(function, *arguments, clock=time.perf_counter, **settings):
    began = clock()
    function(*arguments, **settings)
    return clock() - began


def timed(function, *arguments, **settings):
    """The result, and the CPU time of all threads together."""
    began = time.process_time()
    return function(*arguments, **settings), time.process_time() - began


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def stream_options(about):
    parser = argparse.ArgumentParser(description=about, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    return options.rounds, np.random.default_rng(options.seed)
