"""Growing a Cascade-Correlation network (Fahlman and Lebiere, 1990).

Arrays have a row per source, output or candidate, and a column per training pattern.
"""

from dataclasses import dataclass, replace

import numpy as np

from pspunn.arrays import Floats, Integers
from pspunn.networks.cascade import CascadeNetwork, centred_logistic, first_sources
from pspunn.networks.quickprop import Phase, descend
from pspunn.networks.standardisation import Standardisation

_FLAT_SPOT_OFFSET = 0.1  # keeps a saturated sigmoid output learning

SCALINGS = {"standard": Standardisation.fit, "paper": Standardisation.to_paper_range}


@dataclass(frozen=True)
class CascadeSettings:
    """When to stop growing, and how to train. Step sizes are not yet divided by the rows."""

    max_hidden: int
    target_accuracy: float
    sigmoid_outputs: bool
    n_candidates: int
    output_phase: Phase
    candidate_phase: Phase
    scaling: str


def grow_cascade(
    inputs: Floats, labels: Integers, settings: CascadeSettings, rng: np.random.Generator
) -> tuple[CascadeNetwork, float]:
    """Add frozen hidden units until the training accuracy or the size reaches its limit.

    Return the network and its training accuracy.
    """
    standardisation = SCALINGS[settings.scaling](inputs)
    sources = first_sources(standardisation.apply(inputs), settings.max_hidden)
    targets = (labels == np.arange(labels.max() + 1)[:, None]) - 0.5
    hidden_weights = np.zeros((settings.max_hidden, len(sources)))
    n_sources, n_hidden = 1 + inputs.shape[1], 0
    weights = rng.uniform(-1, 1, (len(targets), n_sources))
    while True:
        feeding = sources[:n_sources]
        weights = _train_outputs(weights, feeding, targets, settings)
        outputs, errors = _output_errors(weights, feeding, targets, settings.sigmoid_outputs)
        accuracy = float((outputs.argmax(axis=0) == labels).mean())
        if accuracy >= settings.target_accuracy or n_hidden == settings.max_hidden:
            frozen = hidden_weights[:n_hidden, :n_sources].copy()
            network = CascadeNetwork(
                standardisation, frozen, weights.T.copy(), settings.sigmoid_outputs
            )
            return network, accuracy
        unit, covariances = _best_candidate(feeding, errors, settings, rng)
        hidden_weights[n_hidden, :n_sources] = unit
        sources[n_sources] = centred_logistic(unit @ feeding)
        weights = np.column_stack([weights, -covariances])
        n_sources, n_hidden = n_sources + 1, n_hidden + 1


def candidate_scores(pool: Floats, sources: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """Return the candidates' covariances with each output's error, and the slopes of S.

    A candidate's score S is the sum of its absolute covariances. Both results are divided by the
    sum of squared errors.
    """
    centred = (errors - errors.mean(axis=1, keepdims=True)) / np.vdot(errors, errors)
    values = centred_logistic(pool @ sources)
    covariances = values @ centred.T  # the errors are centred, so the values need not be
    slopes = (np.sign(covariances) @ centred * (0.25 - values**2)) @ sources.T
    return covariances, slopes


def _output_errors(
    weights: Floats, sources: Floats, targets: Floats, sigmoid: bool
) -> tuple[Floats, Floats]:
    """Return the outputs and the error signal ``E = (out - target) f'``."""
    sums = weights @ sources
    if not sigmoid:
        return sums, sums - targets
    outputs = centred_logistic(sums)
    return outputs, (outputs - targets) * (0.25 - outputs**2 + _FLAT_SPOT_OFFSET)


def _train_outputs(
    weights: Floats, sources: Floats, targets: Floats, settings: CascadeSettings
) -> Floats:
    def measure(weights: Floats) -> tuple[float, Floats]:
        outputs, errors = _output_errors(weights, sources, targets, settings.sigmoid_outputs)
        return float(np.square(outputs - targets).sum()), errors @ sources.T

    phase = settings.output_phase
    return descend(measure, weights, replace(phase, epsilon=phase.epsilon / sources.shape[1]))


def _best_candidate(
    sources: Floats, errors: Floats, settings: CascadeSettings, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    def measure(pool: Floats) -> tuple[float, Floats]:
        covariances, slopes = candidate_scores(pool, sources, errors)
        return float(np.abs(covariances).sum(axis=1).max()), -slopes

    phase = settings.candidate_phase
    pool = rng.uniform(-1, 1, (settings.n_candidates, len(sources)))
    pool = descend(measure, pool, replace(phase, epsilon=phase.epsilon / sources.size))
    covariances, _ = candidate_scores(pool, sources, errors)
    best = np.abs(covariances).sum(axis=1).argmax()
    return pool[best], covariances[best]
