"""rl-zoo3's commands. Importing that package patches Gymnasium, so call these in a child."""

import io
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path

MANUAL = Path(__file__).parents[2] / "docs/benchmarks.md"


def run_zoo_command(name, *arguments):
    """Run the manual's zoo.py with the command ``train`` or ``enjoy``, and return its output."""
    (script,) = re.findall(r"^```py\n(.*?)^```", MANUAL.read_text("utf-8"), re.M | re.S)
    sys.argv = ["zoo.py", name, *map(str, arguments)]
    with redirect_stdout(io.StringIO()) as output:
        exec(script, {"__name__": "__main__"})
    return output.getvalue()
