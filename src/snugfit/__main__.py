"""The `snugfit` command."""

import sys


def main() -> int:
    try:
        from snugfit import cli
    except KeyboardInterrupt:
        return 130  # As after any Ctrl-C, which the command handles itself once it is loaded.
    return cli.main()


if __name__ == "__main__":
    sys.exit(main())
