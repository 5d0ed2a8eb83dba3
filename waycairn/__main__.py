"""The `waycairn` command starts here."""

import gc
import sys

from sim_harness.system.garbage import reduce_garbage_collection
from sim_harness.system.interrupts import end_on_signals


def main() -> int:
    end_on_signals()
    reduce_garbage_collection()
    try:
        # This import takes long enough for a Ctrl-C to fall into it.
        from waycairn.cli import main as command

        return command.main()
    except KeyboardInterrupt:
        return 130
    finally:
        gc.freeze()  # or Python would search all that Numba and Matplotlib hold before it exits


if __name__ == "__main__":
    sys.exit(main())
