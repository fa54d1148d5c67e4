"""`make test-stack` and `make test-pod`: pytest, with a container engine. Arguments go to pytest."""

import sys

from tests.stack.engine import run_on_an_engine

sys.exit(run_on_an_engine([sys.executable, "-m", "pytest", "-m", "containers", "--timeout=3600", *sys.argv[1:]]))
