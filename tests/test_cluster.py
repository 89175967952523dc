"""A real Dask scheduler and two worker processes, all on loopback."""

import json
import socket
import subprocess
import sys
import threading
import time

import pytest
from daily import TRACKER, assert_same, long_noise

import keepunder as ku

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster(tmp_path):
    processes, card = [], tmp_path / "scheduler.json"

    def start(*words):
        loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        with (tmp_path / f"{len(processes)}.log").open("w") as log:
            processes.append(subprocess.Popen([sys.executable, "-m", "dask", *words, *loopback], stderr=log))

    try:
        start("scheduler", "--port", "0", "--scheduler-file", str(card))
        while not (card.exists() and card.read_text().endswith("}")):
            assert processes[0].poll() is None
            time.sleep(0.05)
        address = json.loads(card.read_text())["address"]
        for _ in range(2):
            start("worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", str(tmp_path))
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield address, processes[1:], client
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_that_loses_a_worker_gives_the_local_result(cluster):
    address, workers, client = cluster
    data, over = long_noise(500, [f"shop {i:02}" for i in range(24)]), threading.Event()

    def kill_a_busy_worker():
        while not over.wait(0.005):
            if all(client.processing().values()):
                return workers[0].kill()

    local = ku.replay(TRACKER, data, by="shop")
    (killer := threading.Thread(target=kill_a_busy_worker)).start()
    try:
        run = ku.replay(TRACKER, data, by="shop", scheduler=address)
    finally:
        over.set()
        killer.join()
    assert len(client.nthreads()) == 1
    assert_same(run.decisions, local.decisions)
    assert run.summary() == local.summary()


def test_a_scheduler_that_is_not_there_gets_a_message(monkeypatch):
    monkeypatch.setattr("keepunder.running.workers.CONNECTION_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(ku.SettingError, match="Cannot reach a Dask scheduler"):
            ku.replay(TRACKER, long_noise(3), by="shop", scheduler=f"127.0.0.1:{deaf.getsockname()[1]}")
