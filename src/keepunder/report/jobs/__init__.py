"""What the report shows of each job in particular."""

from keepunder.problems.alarm import Alarm
from keepunder.problems.formula import Formula
from keepunder.problems.interval import Interval
from keepunder.problems.portfolio import Portfolio
from keepunder.problems.record import Record
from keepunder.problems.replenish import Replenish
from keepunder.problems.stock import Stock
from keepunder.report.blocks import Section
from keepunder.report.jobs.alarm import AlarmPresenter
from keepunder.report.jobs.bounds import IntervalPresenter, StockPresenter
from keepunder.report.jobs.formula import FormulaPresenter
from keepunder.report.jobs.portfolio import PortfolioPresenter
from keepunder.report.jobs.replenish import ReplenishPresenter, assortment_sections
from keepunder.report.presenter import Presenter
from keepunder.results.overall import Overall

PRESENTERS: dict[type, type[Presenter]] = {
    Alarm: AlarmPresenter,
    Formula: FormulaPresenter,
    Interval: IntervalPresenter,
    Portfolio: PortfolioPresenter,
    Replenish: ReplenishPresenter,
    Stock: StockPresenter,
}


def panel_sections(overall: Overall) -> list[Section]:
    """What a job shows of all its series together."""
    return assortment_sections(overall) if isinstance(overall.problem, Replenish) else []


def presenter_of(record: Record) -> Presenter:
    """The problem's own if it brings one, else that of the job that it is derived from, or the plain one."""
    kinds = (PRESENTERS[kind] for kind in type(record.problem).__mro__ if kind in PRESENTERS)
    return getattr(record.problem, "presenter", next(kinds, Presenter))(record)
