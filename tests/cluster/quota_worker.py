"""The real command, with a minute and a lease cut short: quota_worker.py MINUTE LEASE ARGS..."""

import sys

from suffice._account import window
from suffice.cli import main
from suffice.cluster import link

if __name__ == "__main__":
    link.MINUTE = window.MINUTE = float(sys.argv[1])
    link.LEASE = float(sys.argv[2])
    sys.exit(main(sys.argv[3:]))
