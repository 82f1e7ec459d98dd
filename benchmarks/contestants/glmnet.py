"""R's glmnet. The calls are in glmnet.R."""

from benchmarks.contestants.r_session import RContestant


class Entry(RContestant):
    package = "glmnet"
