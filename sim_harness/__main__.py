import sys

from sim_harness.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
