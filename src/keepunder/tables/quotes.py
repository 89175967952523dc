"""Downloads with several fields for each ticker, such as "Close AAA" and "Volume AAA", or "AAA.Close"."""

import re

from keepunder.tables.table import Table
from keepunder.text import listed

_ADJUSTED = r"adj(?:usted)?\.?[ _]?close|adjusted"
_FIELD = rf"{_ADJUSTED}|close|open|high|low|volume|dividends|stock splits|capital gains"
_ORDERS = (rf"(?P<field>{_FIELD})[ ._](?P<ticker>[^(].*)", rf"(?P<ticker>.+?)[ ._](?P<field>{_FIELD})")


def closing_prices(table: Table) -> Table:
    """Each ticker's fields become one column of its name: the adjusted close, or else the close."""
    quoted = max((_quotes(table.names, order) for order in _ORDERS), key=len)  # LOW is a ticker too
    if not quoted or quoted.keys() & set(table.names):
        return table
    closes = {}
    for ticker, own in quoted.items():  # a ticker that failed to download leaves an empty adjusted close
        candidates = [own[field] for field in ("adjusted", "close") if field in own]
        closes[ticker] = min(candidates, key=lambda name: table.column(name).empty.all())
    replaced = {name for own in quoted.values() for name in own.values()}
    sources = {name: name for name in table.names if name not in replaced} | closes
    columns = {name: table.column(source) for name, source in sources.items()}
    return table.with_columns(columns, f"took the prices from {listed(list(closes.values()), 3)}")


def _quotes(names: list[str], order: str) -> dict[str, dict[str, str]]:
    """For each ticker with a close and some other field, the column of each field."""
    fields: dict[str, dict[str, str]] = {}
    for name in names:
        if (match := re.fullmatch(order, name, re.I)) and not re.fullmatch(_FIELD, name, re.I):
            field = "adjusted" if re.fullmatch(_ADJUSTED, match["field"], re.I) else match["field"].lower()
            fields.setdefault(match["ticker"], {})[field] = name
    return {
        ticker: own for ticker, own in fields.items() if len(own) > 1 and {"adjusted", "close"} & set(own)
    }
