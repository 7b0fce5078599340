import sys

from fasttree.cli import main

if __name__ == "__main__":  # a local cluster's workers import this module too
    sys.exit(main())
