"""The `snugfit` command."""

import gc
import sys
import threading

# Garbage collection is off for this many seconds, since imports make many objects and no garbage.
START_UP = 1.0


def main() -> int:
    gc.disable()
    collecting = threading.Timer(START_UP, gc.enable)
    try:
        collecting.start()
        from snugfit import cli

        return cli.main()
    except KeyboardInterrupt:
        return 130  # As after any Ctrl-C, which the command handles itself once it is loaded.
    finally:
        collecting.cancel()
        # Python would search every object for cycles as it exits, which takes 0.15 s after Numba.
        gc.freeze()


if __name__ == "__main__":
    sys.exit(main())
