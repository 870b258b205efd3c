"""`python -m relu_regions`."""

import sys

from relu_regions.cli import main

if __name__ == "__main__":
    sys.exit(main())
