"""What keepunder raises. Each message names the cause and, where there is one, the remedy."""


class KeepunderError(Exception):
    """The root of all of keepunder's errors. The command line prints the message and exits with 2."""


class SettingError(KeepunderError, ValueError):
    """An option, a limit or a formula that makes no sense."""


class DataError(KeepunderError, ValueError):
    """Data that cannot be read, or that could be read in more than one way."""


class StateError(KeepunderError):
    """A saved state that cannot be opened, or that does not fit this run."""


class SolverError(KeepunderError, ArithmeticError):
    """An expert's problem that could not be solved to the promised gap."""
