"""Every number that tunes the learner, with its reason. They are the same for every table.

Numbers that only keep the arithmetic finite stand beside the arithmetic.
"""

from typing import NamedTuple

# --- Size ---

DEFAULT_MAX_EXPONENTS = 400  # far more than anyone would read; a step's time grows as its square
SEARCH_ROWS = 6_000  # more rows sharpen the numbers, but seldom change the structure
FEWEST_OF_A_CLASS = 200  # rows that a sample keeps of a rare class, so that it is still learned
REFIT_STEPS = 4  # on all rows, from a model that the sample has brought close

# --- Penalties, and the choice between penalised models ---


class Prior(NamedTuple):
    """What a kind of target expects of its models. It fades beside the errors as rows are added.

    Attributes
    ----------
    ridge, stiffness : float
        The L2 penalties on weights and on exponents, as multiples of the lasso. Weights are cheap
        beside exponents, so a unit stays almost linear until the data pay to bend it.
    lasso, strength : float
        The centre and precision of a log-normal prior on the lasso, in units of the noise.
    per_exponent : float
        Leave-one-out takes the choice of exponents as given, so it flatters large models.
    """

    ridge: float
    stiffness: float
    lasso: float
    strength: float
    per_exponent: float


FOR_CLASSES = Prior(ridge=1 / 120, stiffness=8.0, lasso=6.0, strength=1.2, per_exponent=0.03)
FOR_NUMBERS = Prior(ridge=1 / 50, stiffness=2.0, lasso=20.0, strength=4.0, per_exponent=0.2)
FEW_ROWS = 600  # more need less steadying: their units may bend sooner, and use fewer inputs
LEAST_GAIN = 5e-4  # however many rows there are, an exponent must lower the error by this share

# --- The path of falling penalties ---

STRONGEST_LASSO = 0.05  # per row: about the most at which a unit can pay for itself
DECAY = 0.6  # small enough steps that each model is a good start for the next
STAGES = 22  # spans a factor of 50,000, down to data with almost no noise
STAGES_BACK = 4  # a unit that was hard to find can be easy to keep, with fewer inputs
CLEARLY_WORSE = 1.5  # in log-likelihood: more than neighbouring stages differ by chance
PATIENCE = 3  # clearly worse stages that end the path; one or two can be a dip
SWOLLEN_FACTOR, SWOLLEN_EXTRA = 1.3, 40  # a model so much larger than the best is slow and overfits
STEPS = 10  # of the solver for each model; the next stage carries on from there
MOST_TRIALS = 4  # new units at one stage; a weaker penalty admits the rest
COSTLY_STEP = 1e7  # rows x parameters ** 2, above which one failed trial ends a stage, and not two

# --- The solver ---

FIRST_DAMPING, LEAST_DAMPING = 1e-3, 1e-5  # warm starts are close, so begin near a Newton step
DAMPING_RISE, DAMPING_FALL = 8, 4  # rising faster than it falls wastes fewer trial steps
SHARED_DAMPING = 0.01  # of the mean curvature, for exponents that have none of their own yet
MOST_RETRIES = 8  # after these the step is too short to matter
TOLERANCE = 1e-3  # a step that gains a smaller share of the objective changes no choice
WEIGHT_STEPS = 2  # Newton steps that give a new unit a usable weight
FEWEST_ENTERING, ENTERING_SHARE = 8, 0.25  # exponents that join at a step: keeps the matrix small
NEGLIGIBLE_PROBABILITY = 1e-3  # adds next to no curvature, and skipping it saves most of the work

# --- Proposals for a new unit ---

POOL = 64  # candidates cost one matrix product, far less than refining a poor one
PARENTS, GENERATIONS = 6, 2  # a little evolution; refinement does the rest
MOST_OUTPUTS = 6  # only the worst-fitted classes are scored, which bounds the time
PENALTY_SHARE = 0.3  # refinement sheds much of a new unit's penalty
DOWNHILL_SIZES = 4  # a unit along the gradient has 1, 2, 4 or 8 inputs
DOWNHILL_JITTER = 0.3  # the least share of its pull that an input keeps, so that choices vary
GENTLEST_UNIT, SHARPNESS_SPAN = 0.15, 20  # total exponent: from almost linear to a sharp corner
RELATIVES = (-1, 0.5, 1, 2)  # a present unit's inverse, root, twin and square
RESCALING, DROP_CHANCE, NUDGE = 0.3, 0.1, 0.6  # a mutation keeps most of its parent

# --- Errors on left-out rows ---

MOST_LEVERAGE = 0.99  # a row that fixes a parameter alone gets a large but finite error
SHARPNESS_RANGE = (0.4, 1.5)  # how far calibration may scale scores; separable rows ask for more
SHARPNESS_TOLERANCE = 0.05  # finer changes of that factor are noise

# --- Snapping exponents to fractions, and short versions of a model ---

DENOMINATORS = (1, 2, 4, 3)  # simplest first
LONGEST_SNAP = 0.25  # of the exponent: the objective is quadratic only nearby
SNAP_EACH, SNAP_TOTAL = 0.15, 0.75  # log-likelihood that one exponent, and all, may cost
SNAP_STEPS = 2  # for the other numbers to follow
MOST_ABRIDGED = 3  # exponents in the short versions, which the path steps over
ABRIDGED_PENALTY = 10  # so few exponents need this many times less restraint
ABRIDGED_STEPS = 8

# --- The front ---

LAW_REACH = 1e6  # a law follows a base until it is this many times beyond its training range
INPUT_MARGIN = 0.25  # any other model follows it for this share of the range of its logarithm
UNIT_HEADROOM = 1.5  # and lets a unit reach this multiple of its largest training value
# A law is preferred unless its error is larger by this share, by this share of the target's
# variance, or by this many standard errors: it is shorter, and may hold beyond the data.
LAW_SHARE, LAW_SHARE_OF_VARIANCE, LAW_STANDARD_ERRORS = 0.05, 0.005, 3.0
