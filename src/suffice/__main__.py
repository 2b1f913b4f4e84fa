import sys

from suffice.cli import main

sys.exit(main())
