"""R's quantreg. The calls are in quantreg.R."""

from benchmarks.contestants.r_session import RContestant


class Entry(RContestant):
    package = "quantreg"
    # Its many small BLAS calls take ten times as long on several threads.
    blas_threads = "1"
