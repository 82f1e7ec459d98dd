"""R's quantreg. The calls are in quantreg.R."""

from benchmarks.contestants.r_session import RContestant


class Entry(RContestant):
    package = "quantreg"
