"""Every number that tunes the learner, with its reason.

They are the same for every table. Numbers that only keep the arithmetic finite, or bound the
memory, stand beside the arithmetic. The prices of a formula's parts are in `formulas.description`.
"""

import math

# --- Size ---

DEFAULT_MAX_EXPONENTS = 400  # far more than anyone would read; a step's time grows as its square
SEARCH_ROWS = 6_000  # more rows sharpen the constants, but seldom change the form
FEW_LEVELS = 12  # values of a number that may be a code, or categories that are searched one by one
FEWEST_ROWS = 8  # to show what is usual, or to stand on one side of a hinge
NOTABLE_DESIGN_EFFECT = 2.0  # rows that count as one, from which a second search is worth its time

# --- Every search ---

PATIENCE = 2  # steps without a gain that end it, since some pay only together
STEPS = 8  # of a solver, for a model that is still on trial
CLOSE = 0.1  # nats a row: a model that is further behind will not catch up

# --- The search over formulas ---

FIRST_ROWS, MOST_ROWS = 400, 12_000
# The rows of each stage, and its most extensions. More rows show what the noise hid.
SAMPLES = ((FIRST_ROWS, 14), (2_000, 4), (MOST_ROWS, 3))
BEAM = 3  # of any set of choices, the best that go on
RACED = 14  # moves from one formula
LONGEST = 35  # nats, or more for a precise fit: the lasso path serves sooner than a longer formula
FULL_STEPS = 40  # of a fit to the first rows. One to more rows starts where that one ended
NEGLIGIBLE_GAIN = 0.02  # nats: a smaller one changes no choice
STRAY_SHARE = 0.8  # of a move's gain, which two rows may not have to themselves
LISTED = 2_000  # monomials up to `BINS` rows; beyond, they thin out
COMBINED = 10  # columns in products and differences, and terms in a first sum
ARGUMENTS = 6  # columns whose shapes and waves are all tried
BINS = 256  # places at which a curve is computed, however many rows there are
COARSE = 35  # starts of each shape, where several columns share the work
FEW_CYCLES = 16  # of a wave that is not a term of its own in one column
FEWEST_SETTINGS = 4  # with fewer, any curve passes through the mean of each
FAR_ORIGIN = 5.0  # ranges between a column and its zero
STEEPEST = 16  # a greater exponent only imitates an exponential
PROBES = 100  # rows on which a formula's behaviour is looked at

# --- Rounding ---

ODDS = math.log(10)  # that an exact value needs against chance
RANGE = 10.0  # of the exponents, and of the logarithms of the coefficients, that people meet
STEADY = 0.05  # of a column's size: a smaller range is lost in ordinary noise

# --- The checks of extrapolation ---

STRAYING = 0.1  # the share by which a formula may be off beyond the data
FALSE_ALARM = 0.002  # the chance that a test fails a true formula
OUTER_SHARE = 0.2  # of the rows, which the others must predict

# --- The lasso path ---

# The ridge penalties on weights and on exponents, as multiples of the lasso. Weights are cheap
# beside exponents, so a unit stays almost linear until the rows pay to bend it.
FOR_NUMBERS = (1 / 12, 4.0)
FOR_CLASSES = (1 / 400, 8.0)  # scores span a far wider range
FEW_ROWS = 600  # more need less steadying: their units may bend sooner
STRONGEST_LASSO = 0.2  # per row: about the most at which a unit can pay for itself
DECAY = 0.5  # small enough steps that each model is a good start for the next
STAGES = 19  # spans a factor of 250,000, down to rows with almost no noise
TOLERANCE = 1e-3  # a step that gains a smaller share of the objective changes no choice
POOL = 64  # candidates for a new unit: they cost one matrix product, far less than a poor start
UNIT_SIZES = (0.15, 3.0)  # their total exponents: from almost linear to a sharp corner
KEPT_SHARE = 0.75  # of its exponents, at each step of pruning a model
KNOTS = 5  # hinges on offer for a column; neighbours combine to one between them
MOST_HINGED = 40  # columns; bounds the time on wide tables
NEGLIGIBLE_PROBABILITY = 1e-3  # adds next to no curvature, and skipping it saves most of the work
MANY_CLASSES = 20  # with more, the curvature between classes is left out, or time grows as the cube

# --- The description length ---

CLEARLY_SHORTER = 5.0  # nats: odds of 150 to 1
GRAIN = 0.2  # of rounding noise: with all of it, an exact law would be no better than a near one
TAIL_DEGREES = 4  # of Student's t, the usual choice for real residuals (Lange et al., 1989)
MEDIAN_COST = 0.05  # nats a row: people expect a mean, and a slight skew is not worth giving it up
SHRUNK_COST = 0.05  # of a constant: a held-out row still helped to choose the exponents

# --- The finished model ---

MARGIN = 0.25  # of a range: how far a regularised model follows an input, or passes the target
MOST_INVERSE_TEMPERATURE = 1.5  # of calibration; separable classes would ask for any
NOTABLE_REPEATS = 0.4  # share of rows that repeat another, from which a user's own folds mislead
NOTABLE_COST = 0.1  # share of the error that constraints may add without a warning

# --- Outliers ---

OUTLIER_SHARE = 0.02  # of the rows; more far values are a second population
OUTLIER_DEVIATIONS = 8  # from a robust fit, or ranges from a column's other values
OUTLIER_LEAD = 3  # times the next residual: a heavy tail thins out, and an outlier stands alone
CHANCE = 0.05  # below which far values lie too close together to be separate mistakes
