"""The commands and their options, drawn from the problems' own fields."""

import argparse
import dataclasses
import inspect
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from keepunder import __version__
from keepunder.errors import SettingError
from keepunder.options import flag_of
from keepunder.problems import JOBS
from keepunder.problems.base import Problem
from keepunder.problems.formula import Formula

ADVANCED = ("method", "matcher", "windows", "resolutions", "memory", "lambda_max", "prior")
OF_LIMITS = ("worst_case", "per", "every", "overall")
EXIT_STATUS = "exit status: 0 if the limits held, 2 for bad input, 3 if a limit was exceeded"


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **settings)
        self._negative_number_matcher = re.compile(r"-[\d.]")  # so that "-2%" is refused for what it is

    def error(self, message: str) -> NoReturn:
        raise SettingError(f"{message} (see {self.prog} --help)")


class _Gather(argparse.Action):
    """An option that is repeated makes one comma list."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, value: Any, flag: Any = None) -> None:
        setattr(namespace, self.dest, ",".join(filter(None, [getattr(namespace, self.dest), value])))


def parse(words: Sequence[str] | None) -> argparse.Namespace:
    examples = "".join(f"  keepunder {job} {kind.example}\n" for job, kind in JOBS.items())
    parser = _Parser(
        prog="keepunder",
        description="Repeated decisions under limits: the best average result, while the limits hold.",
        epilog=f"examples:\n{examples}\n{EXIT_STATUS}",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="job", metavar="JOB", required=True, title="jobs")
    for job, kind in JOBS.items():
        about = (inspect.getdoc(kind) or "").partition("\n\nArgs:")[0]
        command = commands.add_parser(
            job,
            help=about.splitlines()[0].replace("%", "%%"),
            usage="%(prog)s FILE [options]",
            description=about,
            epilog=f"example:\n  keepunder {job} {kind.example}\n\n{EXIT_STATUS}",
        )
        command.add_argument(
            "file",
            nargs="?",
            metavar="FILE",
            help="CSV, TSV, xlsx or parquet, packed or not; - reads standard input",
        )
        _add_settings(command, kind)
        _add_files(command)
    arguments = parser.parse_args(words)
    if arguments.file is None and not arguments.stream:
        commands.choices[arguments.job].error("the following arguments are required: FILE")
    return arguments


def settings_of(arguments: argparse.Namespace) -> dict[str, Any]:
    """The problem's settings that were given, as they were typed."""
    fields = dataclasses.fields(JOBS[arguments.job])
    return {
        field.name: value for field in fields if (value := getattr(arguments, field.name, None)) is not None
    }


def _add_settings(command: argparse.ArgumentParser, kind: type[Problem]) -> None:
    own, data, method = (
        command.add_argument_group(title) for title in ("the problem", "the data", "the method")
    )
    if kind is Formula:
        own.add_argument(
            "--problem", metavar="FILE.toml", required=True, help="the decision, objective and limits"
        )
    shared = {field.name for field in dataclasses.fields(Problem)} - set(OF_LIMITS)
    unused = (*kind.unused, *(() if kind.adds_up() else ("sum", "absent")))
    for field in sorted(dataclasses.fields(kind), key=lambda field: field.name in OF_LIMITS):
        if not field.metadata or field.name in unused:
            continue
        group = method if field.name in ADVANCED else data if field.name in shared else own
        about = field.metadata["help"].replace("%", "%%")
        about += "; a comma list compares several" * field.metadata["sweeps"]
        if isinstance(field.default, bool):
            flag = flag_of("no_" * field.default + field.name)
            group.add_argument(
                flag, dest=field.name, action="store_const", const=not field.default, help=about
            )
        elif field.name == "by":
            group.add_argument("--by", action=_Gather, metavar=field.metadata["metavar"], help=about)
        else:
            group.add_argument(flag_of(field.name), metavar=field.metadata["metavar"], help=about)


def _add_files(command: argparse.ArgumentParser) -> None:
    reading = command.add_argument_group("reading the file")
    reading.add_argument("--decimal", metavar=".|,", help="the decimal mark, where numbers leave it in doubt")
    reading.add_argument(
        "--dates", metavar="dmy|mdy|ymd", help="the order within dates, where it is in doubt"
    )
    reading.add_argument("--sheet", metavar="NAME", help="the sheet of a workbook")
    output = command.add_argument_group("output")
    output.add_argument("--out", metavar="FILE", help="write the decisions as CSV, TSV, xlsx or parquet")
    if "--holdings" in command._option_string_actions:
        output.add_argument("--trades", metavar="FILE", help="write the trades that --holdings calls for")
    output.add_argument("--json", action="store_true", help="print the summary as JSON")
    output.add_argument("--report", metavar="FILE.html", help="write a page of charts that works offline")
    output.add_argument(
        "--explain", metavar="WHEN", help="say what drove the decision of a row, a date or time, or next"
    )
    output.add_argument("--series", metavar="NAME", help="the one series to report on or explain")
    daily = command.add_argument_group("daily use")
    daily.add_argument(
        "--state", metavar="FILE", help="take up where the last run ended, and save for the next"
    )
    daily.add_argument(
        "--stream", action="store_true", help="answer JSON lines on standard input; FILE is then the history"
    )
    daily.add_argument(
        "--accept-revisions", action="store_true", help="learn and score anew on old rows that were corrected"
    )
    daily.add_argument(
        "--accept-settings", action="store_true", help="go on under a changed limit, fee or set of assets"
    )
    daily.add_argument(
        "--jobs", metavar="N", default=1, help="decide this many blocks of series at once; -1 uses every core"
    )
    daily.add_argument("--scheduler", metavar="ADDRESS", help="decide the series on this Dask cluster")
