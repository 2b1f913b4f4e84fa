"""The real command, with a minute and a lease cut short: quota_worker.py WINDOW LEASE ARGS..."""

import sys

from suffice.cli import main
from suffice.cluster import link
from suffice.limits import window

if __name__ == "__main__":
    link.WINDOW = window.WINDOW = float(sys.argv[1])
    link.LEASE = float(sys.argv[2])
    sys.exit(main(sys.argv[3:]))
