"""python -m benchmarks [topic ...] runs them, and fails if a target is missed."""

import importlib
import sys
from pathlib import Path

known = sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)
if unknown := set(sys.argv[1:]) - set(known):
    sys.exit(f"no benchmark {', '.join(sorted(unknown))}; there are {', '.join(known)}")
missed = 0
for topic in sys.argv[1:] or known:
    print(topic, flush=True)
    for result in importlib.import_module(f"benchmarks.bench_{topic}").run():
        print(result, flush=True)
        missed += not result.met
sys.exit(f"{missed} targets missed" if missed else 0)
