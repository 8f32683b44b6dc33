"""The largest inputs that pspunn accepts. docs/performance.md lists them for users."""

from pspunn.errors import InputError

MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 100_000_000  # rows x columns of a file, and rows x inputs, units or classes of a fit
MAX_CATEGORIES = 1_000  # in one text column
MAX_INPUTS = 5_000  # a text column gives one input per category
MAX_CLASSES = 200
MAX_HIDDEN = 1_000
MAX_PARTICLES = 10_000
MAX_SWARM_VALUES = 20_000_000  # particles x numbers in a particle
MAX_ITERATIONS = 500_000
MAX_MAGNITUDE = 1e150  # of a training value, so that its square is finite
MAX_FORMULA_CHARACTERS = 50_000
MAX_FORMULA_DEPTH = 50  # brackets and operations inside one another
MAX_CONSTANTS = 500  # of a stated formula, with one for each category of those that differ
MAX_TREE_NODES, MAX_TREE_DEPTH = 1_000_000, 120  # of a formula in a model file
MAX_MODEL_BYTES = 100_000_000
MAX_LINE_CHARACTERS = 1_000_000  # in one line of a text table
MAX_UNPACKED_BYTES = 1_000_000_000  # of a compressed table, or of one sheet of a workbook
MAX_WORKBOOK_TEXT_BYTES = 100_000_000  # its shared strings or its styles, unpacked
MAX_SPEC_BYTES = 1_000_000  # of an experiment file
MAX_FITS = 100_000  # in one experiment
MAX_METHODS = 1_000  # in one experiment; each point of a grid is a method
MAX_DISCRETE_ITERATIONS = 2_000_000  # over all runs of the discrete problem
MAX_DISCRETE_PARTICLES = 200_000  # over all runs of the discrete problem


def check_limit(count: int, limit: int, what: str) -> None:
    """Refuse a `count` of `what` (a plural, such as "rows") that is above `limit`."""
    if count > limit:
        raise InputError(f"Too many {what}: {count:,}, and the limit is {limit:,}.")
