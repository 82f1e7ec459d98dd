"""`python -m snugfit`."""

import sys

from snugfit.cli import main

if __name__ == "__main__":
    sys.exit(main())
