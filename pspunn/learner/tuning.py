"""Every number that tunes the learner, with its reason. They are the same for every table.

Numbers that only keep the arithmetic finite stand beside the arithmetic.
"""

import math
from typing import NamedTuple

# --- Size ---

DEFAULT_MAX_EXPONENTS = 400  # far more than anyone would read; a step's time grows as its square
SEARCH_ROWS = 6_000  # more rows sharpen the numbers, but seldom change the structure
FEWEST_OF_A_CLASS = 200  # rows that a sample keeps of a rare class, so that it is still learned
REFIT_STEPS = 4  # on all rows, from a model that the sample has brought close
BENT = 1.5  # times the sample's error; a refit on more rows of the same kind hardly raises it
GROUPS_PER_INPUT = 5  # with fewer, a linear model soaks up what the rows of a group share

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
    per_kink : float
        The same for each bend in use, which was the best of many.
    most_per_row : float
        Lowers the centre for a handful of rows, on which no unit could pay so large a lasso.
    """

    ridge: float
    stiffness: float
    lasso: float
    strength: float
    per_exponent: float
    per_kink: float
    most_per_row: float = math.inf


FOR_CLASSES = Prior(
    ridge=1 / 400,
    stiffness=8.0,
    lasso=11.0,
    strength=2.0,
    per_exponent=0.05,
    per_kink=0.05,
    most_per_row=0.3,
)
FOR_NUMBERS = Prior(
    ridge=1 / 50, stiffness=2.0, lasso=20.0, strength=4.0, per_exponent=0.2, per_kink=0.5
)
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

# Under a log link, the power law is as cheap as a unit of this weight. Where factors exp(u) are on
# offer it is dearer, or it would take the first stages and leave them too little to start from.
LINEAR_GAIN, LINEAR_GAIN_BESIDE_UNITS = 3.0, 1.0

# --- Bends, and numbers that act as categories ---

KINK_QUANTILES = (0.25, 0.5, 0.75)  # neighbouring bends combine to one between them
FEWEST_PAST_A_KINK = 8  # rows; a regime with fewer is their noise
MOST_LEVELS = 8  # values of a number column that may be a code
MOST_KINKED = 40  # columns; bounds the time and memory on wide tables
MOST_WEIGHTS_FOR_KINKS = 300  # with more, as for dozens of classes, a second path takes too long
KINK_EASE = 0.5  # a bend is scaled halfway between its own spread and its column's
STAGES_BEFORE_BENDS = 1  # bends can take the place of curved units at a stronger penalty
KINK_GAIN = 0.03  # share of the error that bends, or factors exp(u), must save: they read less well

# --- The solver ---

FIRST_DAMPING, LEAST_DAMPING = 1e-3, 1e-5  # warm starts are close, so begin near a Newton step
DAMPING_RISE, DAMPING_FALL = 8, 4  # rising faster than it falls wastes fewer trial steps
SHARED_DAMPING = 0.01  # of the mean curvature, for exponents that have none of their own yet
MOST_RETRIES = 8  # after these the step is too short to matter
TOLERANCE = 1e-3  # a step that gains a smaller share of the objective changes no choice
WEIGHT_STEPS = 2  # Newton steps that give a new unit a usable weight
FEWEST_ENTERING, ENTERING_SHARE = 8, 0.25  # exponents that join at a step: keeps the matrix small
NEGLIGIBLE_PROBABILITY = 1e-3  # adds next to no curvature, and skipping it saves most of the work
# With more, the curvature between classes is left out. Steps are then rougher, but each class's
# weights are solved alone, and the time no longer grows as the square of their number.
MANY_CLASSES = 20
NEGLIGIBLE_CURVATURE = 5e-3  # such rough steps can do without more of the rows
ROUGH_STEPS = 5  # and gain little after the first few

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
ABRIDGED_STEPS = 8  # from a start that has just lost most of its exponents

# --- The front ---

LAW_REACH = 1e6  # a law follows a base until it is this many times beyond its training range
INPUT_MARGIN = 0.25  # any other model follows it for this share of the range of its logarithm
UNIT_HEADROOM = 1.5  # and lets a unit reach this multiple of its largest training value
# A law is preferred unless its error is larger by this share, by this share of the target's
# variance, or by this many standard errors: it is shorter, and may hold beyond the data.
LAW_SHARE, LAW_SHARE_OF_VARIANCE, LAW_STANDARD_ERRORS = 0.05, 0.003, 2.5
LAW_SLACK = 6.0  # deviance that a true law may lose to a fit with free exponents by chance

# --- The plain fits, and a law's standing beside the other models ---

PLAIN_RIDGES = (1e-4, 0.3, 2.0, 10.0)  # in rows: from least squares to what 30 noisy rows need
MOST_INPUTS_BY_AIC = 20  # among more, on few rows, some always seem to fit the noise
MOST_PLAIN_EXPONENTS = 60  # beyond that, the path's lasso is the better plain fit
# Leave-one-out cannot see that the rows also chose a formula's parts, and on noisy tables a shrunk
# model then does better on new rows. These log-likelihoods make up for that, in full for a number
# that lies within BEYOND_DOUBT standard errors of zero, and less and less beyond.
BEYOND_DOUBT = 10.0
NOISY = 0.15  # share of the variance left unexplained, below which they fade
DOUBT_CHARGE, FACTOR_CHARGE = 3.0, 2.0  # for each number of a law, and each factor
SUBSET_CHARGE, CHOICE_CHARGE = 1.5, 0.3  # for the small effects left out; per input of a plain fit
FIRMNESS, WEAK_CHARGE = 5.0, 2.0  # nearer to zero, a number may be there by chance, and costs more
CHANCE_GAIN = 2.0  # and the log of the number of inputs: what a formula must gain over a constant
SUM_CHARGE = 3.0  # under a log link effects are expected to multiply, and a sum can turn negative
CURVE_GAIN = 0.05  # share of the error that each exponent must save in a formula that is no law
ODD_FACTOR_EXPONENTS = 4  # a factor with odd powers is as hard to read as so many exponents
NEGLIGIBLE = 1e-4  # share of the variance that is worth no exponent in such a formula
PLAIN_BONUS = 1.5  # a firm textbook fit is worth a little error: it can be read, and has intervals
FLOOR_SHARE = 0.1  # of the smallest positive target: the least that a positive model predicts

# Log-likelihood by which "auto" must prefer a median to a mean: in all, and for each row. A slight
# skew is not worth the squared error that a median gives away.
LOG_LINK_CHARGE, LOG_LINK_ROW_CHARGE = 1.0, 0.05
EXACT = 1e-3  # share of the variance under which a law's residuals show the kind of noise
CAPPED_SHARE = 0.97  # of the cap on exponents: the lasso leaves a few places empty at any step

NOTABLE_REPEATS = 0.4  # share of rows that repeat another, from which a user's own folds mislead
CONTRADICTION, NOTABLE_COST = 2.5, 0.1  # standard errors and share of the error for a warning
WRONG_WAY = 0.05  # share of a free model's moves against a direction; less is a curve fit's wobble
GREAT_COST = 4  # times the error, from which a user hears of a constraint that the data agree with

# --- Slips ---

FEWEST_ROWS_FOR_SLIPS, FEWEST_VALUES_FOR_SLIPS = 12, 8  # fewer do not show what is usual
SLIP_SHARE = 0.02  # of the rows; more far values are a second population, not slips
SLIP_GAP = 10  # times the range of all other values, between them and a far input
SLIP_DEVIATIONS = 8  # from a robust fit; real noise with heavy tails seldom gets so far
SLIP_LEAD = 3  # times the miss of the next row: a heavy tail thins out, and a slip stands alone
WIDEST_LEAD = 30  # even Cauchy's tail seldom leaves so wide a gap
CODE_SHARE, CODE_GAP = 0.25, 5  # a value of all nines may fill more rows, and lie nearer
ROBUST_STEPS = 6  # of reweighting, by when a slip has no weight left

# --- Whether a law may be used outside the data ---

OUTER_SHARE = 0.2  # of the rows, at one end of a column, that a refit must predict unseen
OUTER_ERROR = 2.5  # times the inner rows' variance that their error may be; noise is seldom even
OUTER_STANDARD_ERRORS = 4.5  # that an exponent may move in any of those refits
STEEPEST_LAW, MOST_CANCELLING = 6, 12  # steeper powers, or terms that dwarf their sum, fit curves
STEEPEST_FACTOR = 2  # a higher power of 1 + u stands in for an exponential
SMALL_MISS = 0.1  # share of their size by which a refit with loose numbers may miss them
ROWS_PER_NUMBER = 4  # with fewer noisy rows, no check has the power to fail
MINOR_TERM = 0.2  # share of the leading term, under which a third one only corrects the others
FAINT = 25  # standard errors; any of several shapes can supply a smaller correction
FEWEST_SETTINGS = 5  # of a column in a formula of several parts, which can pass through any fewer
VAGUEST_EXPONENT = 0.03  # standard error of an exponent that is no fraction, beside other parts
RIVAL_REACH, RIVAL_GAP = 0.5, 0.25  # that far beyond each range, a close rival differs by so much
VAGUEST_FORECAST = 0.2  # standard error there, as a share, of a formula with its exponents free
ROWS_BEYOND, WORST_ROWS = 60, 0.04  # rows moved there, and the share not counted for each column

# --- Laws: what a formula costs to state, where a free number costs 1 ---

COST_OF_WHOLE = 0.4  # an exponent that is 1 or -1 still names its column
COST_OF_HALF, COST_OF_QUARTER = 0.15, 0.6  # on top: halves are common in laws, finer ones are not
# Sizes of an exponent, and their cost on top: few laws go beyond a square. The small costs only
# settle ties between ways to write one formula.
COST_OF_STEEPNESS = ((0, 1, 2, 6), (0.03, 0.0, 0.03, 0.6))
COST_OF_FACTOR = 0.3  # on top of its numbers: it was chosen from many kinds
COST_OF_ECHO = 0.5  # a part in one column alone, which stands elsewhere in the formula too
COST_OF_CONSTANT = 0.3  # a coefficient that is fixed at a simple value
# In deviance, for broken exponents among several parts, and for a wave or a logarithm. The search
# meets about a thousand such shapes, and by chance the best gains twice the logarithm of that.
ODD_SHAPE_CHARGE = 14.0
STEEPEST = 16  # a larger exponent serves a few rows, or stands in for an exponential
LEAST_POWER_OF_ZERO = 0.1  # a smaller power of a column with zeros is a test for zero

# --- Laws: the search ---

LAW_ROWS = 12_000  # enough to tell close rivals apart under 10% noise
LAW_SEARCH_ROWS = 1_500  # enough to find them
MOST_TERMS, MOST_FACTORS, MOST_LAW_EXPONENTS, DEEPEST = 6, 4, 24, 2  # nobody calls more a law
MOST_INPUTS_TO_PAIR = 40  # with more, their products are too many to try
MOST_ACTIVE = 9  # columns in new products; the trials' time grows as the square
MOST_HOSTS, PRODUCTS_TRIED = 3, 3  # the score test's first choices are seldom all wrong
USUAL_POWERS = (-2, -1, -0.5, 0.5, 1, 2)  # of 1 + u, tried in turn since the data barely tell
POWERS_OF_SUMS = (-1, 0.5, -0.5)  # as for resistors in parallel, a length, and a resonance
MOST_EXPONENTIALS = 2  # in a start; more are a polynomial fit to the logarithm
# Of exponentials, over the range of their column: decay, growth, a fast and a slow part, and sinh.
RELAXATION_RATES = ((-2,), (2,), (-20, -2), (-3, 3))
MOSTLY_POSITIVE = 0.6  # share of the rows; noise takes the tail of an exponential below zero
NEARLY_SIMPLE = 0.06  # from a half or a whole number, an exponent may belong to a common factor
SMALL_EXPONENT = 0.45  # below a root's, it may stand in for a logarithm
# Starts for (1 + level * exp(rate * u))^power: 1 - exp(-u), exp(u) - 1, Planck's inverse of that,
# and the logistic curve, rising and falling, gentle and steep.
SIGMOIDS = (
    *((-1, -1, 1), (-1, 1, 1), (-1, 1, -1)),
    *((8, -2, -1), (1 / 8, 2, -1), (400, -6, -1), (1 / 400, 6, -1)),
)
BEND_QUANTILES = (0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9)  # starts only: the fit moves the threshold
KNEES = 24  # quantiles at which a regression tries a bend, or two around a transition
USUAL_RATES = (1, 2, 2 * math.pi)  # angles in radians, doubled, and in turns
HALF_TURNS = (1, 2, 3, 4.5, 6.5)  # over a product's range: close enough for a fit to lock on
SHORT_ARC = 2.0  # radians, at the largest angle: a sine that has just passed its peak
MOST_ANGLES, WAVE_ROWS = 120, 400  # bound the time of the scan for waves
SCAN_ROWS = 600  # enough to rank products
TRIAL_ROWS, TRIAL_SHARE, TRIAL_STEPS = 160, 16, 5  # a first trial only has to show promise
TIGHT = 5  # free numbers, up to which a first trial is cheap enough to be a full fit
TRIAL_GROWTH = 4  # times as many rows in the second trial
TRIAL_CHARGE = 2.0  # for each free number in a trial, as in the AIC
SEMIFINALISTS, FINALISTS = 12, 3  # simplifying is the costly part
LAW_STEPS = 25  # a fit that needs more is sliding along a valley, and has a number too many
LAW_TOLERANCE = 0.05  # of deviance: a smaller gain changes no choice
MOST_ENTERING = 4  # exponents let in after a move; the next move can add more
MOST_REFUSALS = 3  # failed simplifications, after which the quadratic model is no guide
PRECISE = 0.1  # share of the variance left unexplained, under which a law may be in sight
MOST_EXTENSIONS, MOST_ROUGH_EXTENSIONS, MOST_LATE_EXTENSIONS = 24, 6, 3  # bound the time
LAW_PATIENCE = 2  # fruitless extensions for each reason to doubt the best law
MOST_REVISITED = 3  # terms of the plain sums that are extended while the best law is odd
FRESH_START = 2  # at this step, extend the constant: a target that changes sign has no power law
RIVALS_KEPT = 4  # laws that are judged again on more rows

# --- Laws: noise, and simple constants ---

NOISE_FLOORS = (1e-5, 1e-3, 1e-2, 1e-1, 1.0)  # from noise in proportion to the target to constant
PRECISION = 1e-9  # residuals below this share of the target's size are rounding error
# A coefficient known no better than this share is near a simple value only by chance.
VAGUEST_WEIGHT, VAGUEST_CONSTANT = 0.05, 0.2
_WHOLE = (2, 3, 4, 5, 6, 8, 10)
_PI = (math.pi * k for k in (1 / 6, 1 / 4, 1 / 3, 1 / 2, 1, 4 / 3, 2, 8 / 3, 4, 6, 8))
# How many standard errors a coefficient may move, and where to; simplest first.
SIMPLE_CONSTANTS = (
    (3.5, (1, 2, 1 / 2)),
    (3.0, (*_WHOLE, *(1 / k for k in _WHOLE), 3 / 2, 2 / 3, 3 / 4, 4 / 3, 5 / 2)),
    (3.0, tuple(k**side for k in _PI for side in (1, -1))),
)
