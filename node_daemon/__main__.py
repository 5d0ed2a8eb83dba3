import sys

from node_daemon.cli import main

if __name__ == "__main__":
    sys.exit(main())
