"""`python -m benchmarks [NAME [FLAGS]]` runs one benchmark, or all of them."""

import sys
from importlib import import_module

NAMES = ("diff", "service", "change", "pages", "collector", "backtest", "explain", "export", "sides")

chosen, flags = sys.argv[1:2], sys.argv[2:]
if not set(chosen) <= set(NAMES):
    sys.exit(f"no benchmark {chosen[0]!r}; there are {', '.join(NAMES)}")
for name in chosen or NAMES:
    print(f"\n## {name}\n", flush=True)
    import_module(f"benchmarks.{name}").main(flags)
