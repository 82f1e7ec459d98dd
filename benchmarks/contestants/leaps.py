"""R's leaps. The calls are in leaps.R."""

from benchmarks.contestants.r_session import RContestant


class Entry(RContestant):
    package = "leaps"
