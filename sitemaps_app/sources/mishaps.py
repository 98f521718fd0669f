"""What went wrong at start-up without stopping it. A system check reports each."""

from .kinds import CheckResult

mishaps: dict[str, CheckResult] = {}  # By the dotted name of the module or class at fault.
