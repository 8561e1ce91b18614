"""Where the sources, the build and the cached test programs are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"

BUILD = Path(os.environ.get("SAMPLER_BUILD", ROOT / "build")).resolve()
SAMPLER = BUILD / "sampler"
PROGRAM_CACHE = BUILD / "test-programs"
