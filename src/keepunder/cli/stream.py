"""`--stream`: a live agent for services in any language. Each JSON line of input gets one in reply."""

import contextlib
import contextvars
import io
import signal
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import msgspec

from keepunder.errors import DataError, KeepunderError
from keepunder.running.agent import Agent

CHUNK = 8192  # bytes of requests read at once: a backlog's replies are flushed every few milliseconds
SAVE_SECONDS = 2.0  # at least, from one save to the next
SAVE_SHARE = 0.05  # of the time, at most: a long record takes longer to save, and replies wait meanwhile


class Request(msgspec.Struct, forbid_unknown_fields=True):
    """It asks for a decision, unless it has an outcome or a correction. The rest are `Agent`'s arguments."""

    id: str | int | None = None
    round: int | None = None
    time: str | int | float | None = None
    known: dict[str, Any] | None = None
    series: list[Any] | str | None = None
    outcome: Any = msgspec.UNSET
    correction: Any = msgspec.UNSET
    past: dict[str, Any] | None = None


_read, _write = msgspec.json.Decoder(Request).decode, msgspec.json.Encoder().encode


def serve(agent: Agent, state: str | Path | None) -> None:
    """Until the input ends, or the process is told to stop. The first line says where the agent stands."""
    output = sys.stdout.buffer
    with _saving(agent, state) as changed, _Requests() as requests:
        output.write(_write({"ready": True, "rounds": agent.rounds, "outcomes": agent.outcomes}) + b"\n")
        for number, line in enumerate(requests, 1):
            if not line or line.isspace():
                continue
            request = Request()
            try:
                request = _read(line)
                reply = _answer(agent, request)
            except (KeepunderError, msgspec.DecodeError, UnicodeError, RecursionError) as error:
                reply = {"error": str(error), "line": number}
            if not changed.is_set():
                changed.set()
            output.write(_write(reply if request.id is None else {"id": request.id} | reply) + b"\n")


def _answer(agent: Agent, request: Request) -> dict[str, Any]:
    observes, corrects = request.outcome is not msgspec.UNSET, request.correction is not msgspec.UNSET
    if not (observes or corrects):
        if request.round is not None or request.past is not None:
            raise DataError("round and past go with an outcome or a correction")
        decision = agent.decide(request.known, request.time, id=request.id, series=request.series)
        return {"round": agent.rounds - 1, "decision": decision}
    if (observes and corrects) or request.known is not None or request.series is not None:
        raise DataError("a line has one of known, outcome and correction")
    if corrects:
        agent.correct(request.correction, request.past, id=request.id, round=request.round)
        return {"corrected": True}
    agent.observe(request.outcome, request.past, id=request.id, round=request.round, time=request.time)
    return {"observed": True}


class _Requests:
    """The lines of standard input. Replies are flushed before each read, so none waits for more input.

    SIGTERM and Ctrl-C end the lines, but never in the middle of a request.
    """

    def __enter__(self) -> "_Requests":
        self._is_waiting = self._is_stopped = False
        self._handlers = {each: signal.signal(each, self._stop) for each in (signal.SIGINT, signal.SIGTERM)}
        return self

    def __exit__(self, *error: object) -> None:
        for each, handler in self._handlers.items():
            signal.signal(each, handler)

    def __iter__(self) -> Iterator[bytearray]:
        rest = bytearray()
        with contextlib.suppress(EOFError):
            while chunk := self._read():
                rest += chunk
                if b"\n" in chunk:
                    *lines, rest = rest.split(b"\n")
                    yield from lines
            yield rest
        sys.stdout.buffer.flush()

    def _read(self) -> bytes:
        sys.stdout.buffer.flush()
        self._is_waiting = True
        if self._is_stopped:
            self._stop()
        chunk = cast(io.BufferedReader, sys.stdin.buffer).read1(CHUNK)
        self._is_waiting = False
        return chunk

    def _stop(self, *signalled: object) -> None:
        self._is_stopped = True
        if self._is_waiting:
            self._is_waiting = False
            raise EOFError


@contextlib.contextmanager
def _saving(agent: Agent, state: str | Path | None) -> Iterator[threading.Event]:
    """Save at intervals while the event is set, even if the input then falls silent, and at the end."""
    changed, ended = threading.Event(), threading.Event()
    if state is None:
        yield changed
        return

    def keep_saving() -> None:
        pause = SAVE_SECONDS
        while not ended.wait(pause):
            if changed.is_set():
                changed.clear()
                began = time.perf_counter()
                try:
                    agent.save(state)
                except KeepunderError as error:  # a full disk need not stop the decisions
                    changed.set()
                    print(f"keepunder: {error}", file=sys.stderr)
                pause = max(SAVE_SECONDS, (time.perf_counter() - began) / SAVE_SHARE)

    agent.save(state)  # a path that cannot be written is found before any decision depends on it
    thread = threading.Thread(target=contextvars.copy_context().run, args=[keep_saving])
    thread.start()
    try:
        yield changed
    finally:
        ended.set()
        thread.join()
        agent.save(state)
