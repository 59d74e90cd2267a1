import os
import sys
from pathlib import Path

# The commands under test are those of this interpreter, with none of the user's settings.
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
for name in [name for name in os.environ if name.startswith("HICUPY_")]:
    del os.environ[name]
