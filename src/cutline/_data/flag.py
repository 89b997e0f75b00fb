"""What an option's declaration says beside its type and default."""

from typing import NamedTuple

# The headings of `--help`, in order. Signatures and docstrings follow it too.
PANELS = DATA, GATE, CHOICE, UNCERTAINTY = "Data", "Gate", "Metrics and thresholds", "Uncertainty"


class Flag(NamedTuple):
    """Marks a dataclass's field as an option, in Python and on the command line."""

    help: str
    metavar: str = "COLUMN"
    panel: str = DATA
    name: str = ""
    """The flag, where it is not the field's name with dashes."""
    many: bool = False
    """Whether the flag may be repeated."""
    cli: str = ""
    """The help on the command line, where it must differ."""
