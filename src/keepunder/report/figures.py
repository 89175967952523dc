"""A chart in the terms of plotly.js."""

import base64
import html
from collections.abc import Sequence
from typing import Any

import numpy as np

from keepunder.arrays import Floats
from keepunder.clock import DAY, times_of
from keepunder.report.blocks import INK, RED, Chart, Trace
from keepunder.report.thinning import means, thinned

MOST_STACKED = 400  # points: more would only blur the areas
LONGEST_NAME = 40  # characters: more would crowd a chart out on a phone


def figure_of(chart: Chart, points: int) -> dict[str, Any]:
    """Each trace is thinned to about that many points, and `note` says so."""
    whole = [_drawable(trace, chart.log) for trace in chart.traces]
    traces = thinned(whole, points)
    is_unified = not chart.x_title and _share_rounds(traces)
    grid = {"gridcolor": "#e8ebef", "zerolinecolor": "#cfd5dc", "automargin": True}
    y_axis = grid | _format(chart.percent) | {"range": chart.y_range, "automargin": False}
    if chart.log:
        y_axis |= {
            "type": "log",
            "dtick": _log_step(chart),
            "tickformat": ",.3~p" if chart.percent else ",.4~g",
        }
    if chart.times is None:
        x_axis = grid | _format(chart.x_percent) | {"title": {"text": _literal(chart.x_title or "row")}}
    else:
        x_axis = grid | {"type": "date", "hoverformat": _date_format(chart.times)}
    layout: dict[str, Any] = {
        "height": chart.height,
        "margin": {"l": 58, "r": 8, "t": 10, "b": 24},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "hovermode": "x unified" if is_unified else "closest",
        "hoverlabel": {"namelength": -1},  # plotly would cut a name in the middle of an entity
        "showlegend": sum(bool(trace.name) for trace in chart.traces) > 1,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "xaxis": x_axis,
        "yaxis": y_axis,
    }
    if chart.level:
        layout["shapes"] = [_level_line(*chart.level, chart.y_range)]
    data = [
        _trace(chart, trace, points) | ({"hoverinfo": "skip"} if is_unified and trace.style == "dots" else {})
        for trace in traces
    ]
    return {"data": data, "layout": layout, "note": _thinning_note(whole, traces)}


def _drawable(trace: Trace, log: bool) -> Trace:
    shown = np.isfinite(trace.y) & ((trace.y > 0) | (not log))
    return trace._replace(x=trace.x[shown], y=trace.y[shown])


def _share_rounds(traces: Sequence[Trace]) -> bool:
    """Whether one label can give all the lines. It takes each one's nearest point, of whatever round."""
    lines = [trace.x for trace in traces if trace.style != "dots"]
    dots = sum(len(trace.x) for trace in traces if trace.style == "dots")
    return bool(lines) and dots < len(lines[0]) and all(np.array_equal(x, lines[0]) for x in lines)


def _thinning_note(whole: Sequence[Trace], drawn: Sequence[Trace]) -> str:
    cut = {old.style == "dots" for old, new in zip(whole, drawn, strict=True) if len(new.x) < len(old.x)}
    notes = {
        False: "Lines are thinned to the highs and lows of each stretch, and skip the rounds between.",
        True: "Where dots crowd, only the highest and lowest are drawn.",
    }
    return " ".join(note for is_dots, note in notes.items() if is_dots in cut)


def _level_line(level: float, label: str, y_range: tuple[float, float] | None) -> dict[str, Any]:
    side = "top" if y_range and 2 * level < sum(y_range) else "bottom"  # clear of the data
    across = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": level, "y1": level}
    return across | {
        "line": {"color": RED, "width": 1.5, "dash": "dash"},
        "label": {"text": _literal(label), "textposition": "end", "yanchor": side, "font": {"color": RED}},
    }


def _trace(chart: Chart, trace: Trace, points: int) -> dict[str, Any]:
    x, y, colour = trace.x, trace.y, trace.colour
    if trace.style == "stack":
        places, y = means(x, y, min(points, MOST_STACKED))
        x = x[places]
    styles: dict[str, dict[str, Any]] = {
        "line": {"line": {"color": colour, "width": 2}},
        "thin": {"line": {"color": colour, "width": 1}},
        "dots": {"mode": "markers", "marker": {"color": colour, "size": 8 if chart.x_title else 5}},
        "curve": {"mode": "lines+markers", "line": {"color": colour}, "marker": {"size": 8}},
        "edge": {"line": {"color": colour, "width": 0}, "showlegend": False},
        "band": {"line": {"color": colour, "width": 0}, "fill": "tonexty", "fillcolor": f"{colour}55"},
        "stack": {"line": {"color": colour, "width": 0}, "stackgroup": "all", "fillcolor": f"{colour}cc"},
    }
    return {
        "type": "scatter",
        "mode": "lines",
        "name": _literal(trace.name),
        "showlegend": bool(trace.name),
        "x": _packed(x) if chart.times is None else _stamps(chart.times[x.astype(int)]),
        "y": _packed(y),
    } | styles[trace.style]


def _literal(text: str) -> str:
    """Plotly reads tags and %{...} in its labels, but shows entities as the characters that they name."""
    short = text if len(text) <= LONGEST_NAME else text[: LONGEST_NAME - 1] + "…"
    return html.escape(short, quote=False).replace("%", "&#37;")


def _format(percent: bool) -> dict[str, str]:
    return {"tickformat": ",.4~p", "hoverformat": ",.4~p"} if percent else {"hoverformat": ",.6~r"}


def _date_format(seconds: Floats) -> str:
    """Left alone, plotly names only the month where a chart spans years."""
    known = seconds[~np.isnan(seconds)]
    return "%a %Y-%m-%d" + " %H:%M" * bool((known % DAY).any()) + ":%S" * bool((known % 60).any())


def _log_step(chart: Chart) -> str | int | None:
    """Ticks at 1, 2 and 5 times the powers of ten, where those are neither too few nor too many."""
    values = np.concatenate([trace.y[trace.y > 0] for trace in chart.traces])
    if not len(values) or (decades := np.log10(values.max()) - np.log10(values.min())) < 0.7:
        return None
    return "D2" if decades < chart.height / 120 else max(round(decades * 40 / chart.height), 1)


def _packed(values: Any) -> dict[str, str]:
    return {"dtype": "f8", "bdata": base64.b64encode(np.asarray(values, "<f8").tobytes()).decode()}


def _stamps(seconds: Floats) -> list[str]:
    """As text, since plotly would move numbers into the reader's time zone."""
    return np.datetime_as_string(times_of(seconds), unit="auto").tolist()
