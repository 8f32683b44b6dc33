"""A best-first search over forms, a term or a factor at a time."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from pspunn.learner import tuning
from pspunn.learner.laws import regressions, transforms
from pspunn.learner.laws.form import Form
from pspunn.learner.laws.kernel import FIRST_EXPONENT, MAX
from pspunn.learner.laws.moves import Scan, Start
from pspunn.learner.laws.sample import Law, Sample, by_score
from pspunn.learner.laws.simplifying import expanded, simplified, tidied, with_simple_constants


def find_laws(sample: Sample) -> list[Law]:
    """Return the laws that the search met, from the best to the worst."""
    few = sample.take(np.arange(min(len(sample), tuning.LAW_SEARCH_ROWS)))
    search = LawSearch(few)
    product, *others = regressions.starts(few)
    search.run([product, *others, *transforms.starts(few, product)], tuning.MOST_EXTENSIONS)
    if len(few) == len(sample):
        return search.ranked()
    # More rows tell close rivals apart, and can show a factor that the noise hid.
    closer = LawSearch(sample)
    rivals = [sample.columns.loosened(law.form) for law in search.ranked()[: tuning.RIVALS_KEPT]]
    closer.run([search.ranked()[0].form, *rivals], tuning.MOST_LATE_EXTENSIONS)
    for law in best_by_size(search.ranked()):
        closer.keep(sample.judged(sample.fitted(law.form, closer.ranked()[0].noise, 0).form))
    return closer.ranked()


def with_constants(sample: Sample, laws: list[Law]) -> list[Law]:
    """Let the simplest constants decide between close laws, and give the winner all of its own."""
    close = [
        law for law in laws[: tuning.RIVALS_KEPT] if law.score < laws[0].score + 2 * sample.price
    ]
    best, *others = sorted((with_simple_constants(sample, law, 1) for law in close), key=by_score)
    # A rarer constant can be near by chance, so it earns no lead over the rivals.
    best = with_simple_constants(sample, best)._replace(score=best.score)
    return [best, *others, *laws[len(close) :]]


def as_curve_fits(sample: Sample, laws: list[Law]) -> list[Law]:
    """Rank `laws` again where none is a true law, and small corrections are not worth reading."""

    def cost(law: Law) -> float:
        depths = [law.form.depth(node) for node in range(len(law.form.kinds))]
        smooth = np.count_nonzero(law.form.kinds[law.form.kinds < MAX]) * sample.columns.oddness(
            law.form
        )
        reading = law.form.n_exponents + tuning.ODD_FACTOR_EXPONENTS * smooth * max(depths)
        return np.log(sample.unexplained(law) + tuning.NEGLIGIBLE) + tuning.CURVE_GAIN * reading

    return sorted(laws, key=cost)


def best_by_size(laws: list[Law]) -> list[Law]:
    """Return the first of `laws` for each number of exponents."""
    return list({law.form.n_exponents: law for law in reversed(laws)}.values())


class LawSearch:
    """Extends the best law not yet extended, until none is promising."""

    def __init__(self, sample: Sample) -> None:
        self.sample, self.budget = sample, sample.budget
        self.found: dict[object, Law] = {}
        self.keep(sample.constant())

    def ranked(self) -> list[Law]:
        """Return the laws so far, from the best to the worst."""
        return sorted(self.found.values(), key=by_score)

    def keep(self, law: Law) -> None:
        """Add `law` to those found, if it is allowed and no better fit of it is known."""
        form = law.form
        # A law must leave rows over to check it.
        is_short = form.n_exponents <= min(
            tuning.MOST_LAW_EXPONENTS, (self.sample.evidence - 1) / 2
        )
        if np.isfinite(law.score) and is_short and self.sample.allows(form):
            self.found[form.outline()] = min(law, self.found.get(form.outline(), law), key=by_score)

    def run(self, starts: list[Form], most_extensions: int) -> None:
        """Search from `starts`."""
        sample, constant = self.sample, self.ranked()[0]
        for form in starts:
            if not self.budget.expired:
                self._settle(sample.judged(sample.fitted(form, constant.noise, 0).form))
        extended: set[object] = set()
        idle = 0
        for count in range(most_extensions):
            ranked = self.ranked()
            best = ranked[0]
            # Extra terms can hide the one factor that would do their work, so go back to fewer.
            fewer = {
                len(law.form.kinds): law
                for law in reversed(ranked)
                if law.form.n_terms and not law.form.n_factors
            }
            most = len(best.form.kinds) if count and sample.columns.oddness(best.form) else 1
            simpler = [
                fewer[size] for size in sorted(fewer) if size <= min(most, tuning.MOST_REVISITED)
            ]
            pending = [law for law in simpler if law.form.outline() not in extended]
            waiting = pending + [law for law in ranked if law.form.outline() not in extended]
            if (
                not waiting
                or self.budget.expired
                or self._is_enough(best, count, idle * (not pending))
            ):
                break
            law = constant if count == tuning.FRESH_START else waiting[0]
            extended.add(law.form.outline())
            for longer in self._extensions(law):
                self._settle(longer)
            idle = idle + 1 if self.ranked()[0].score > best.score - 1 else 0

    def _is_enough(self, best: Law, count: int, idle: int) -> bool:
        """Spend effort where a law is in sight: the rows are precise, and it is not yet plain."""
        sample = self.sample
        is_precise = sample.unexplained(best) < tuning.PRECISE
        if count >= tuning.MOST_ROUGH_EXTENSIONS and not is_precise:
            return True
        if not idle:
            return False
        has_pattern = Scan(sample, best, len(sample)).strongest_pattern() > 2 * sample.price
        is_loose = (
            best.form.free[:, 1:] & np.append([True, True], ~sample.columns.is_switch)
        ).any()
        is_short = len(best.form.kinds) <= 2 and not best.form.n_factors
        doubts = (
            2 * has_pattern
            + (is_loose or not is_short)
            + (is_precise and is_loose and not is_short)
        )
        return idle > doubts * (tuning.LAW_PATIENCE if is_precise else 1)

    def _extensions(self, law: Law) -> Iterator[Law]:
        """Race the starts: a few steps on few rows, more for the best, and all rows for a few."""
        sample = self.sample
        n_rows = min(len(sample), max(tuning.TRIAL_ROWS, len(sample) // tuning.TRIAL_SHARE))
        scan = Scan(sample, law, max(n_rows, tuning.SCAN_ROWS))
        families = defaultdict(list)
        for family, form in scan.starts(self.budget.has_factors):
            # A shape with few numbers must get them all right before it shows any promise.
            is_tight = len(law.form.kinds) == 1 and np.count_nonzero(form.free) <= tuning.TIGHT
            steps = tuning.LAW_STEPS if is_tight else tuning.TRIAL_STEPS
            form, score = self._trial(law, form, steps, n_rows)
            families[family].append((score, form))
        second = []
        for family, trials in families.items():
            trials.sort(key=lambda trial: trial[0])
            second += [(score, Start(family, form)) for score, form in trials[:2]]
        second.sort(key=lambda trial: trial[0])
        n_rows = min(len(sample), n_rows * tuning.TRIAL_GROWTH)
        third = [
            self._trial(law, start.form, tuning.LAW_STEPS, n_rows)
            for _, start in second[: tuning.SEMIFINALISTS]
        ]
        if len(law.form.kinds) == 1 and second:
            # The race forgives free exponents, and so can pass over a shape that needs none.
            tight = (sample.fitted(start.form, law.noise, 0) for _, start in second)
            yield sample.fitted(min(tight, key=by_score).form, law.noise)
        last, count = np.nan, 0
        for form, score in sorted(third, key=lambda trial: trial[1]):
            if count < tuning.FINALISTS and np.isfinite(score) and not abs(score - last) < 0.2:
                last, count = score, count + 1
                yield sample.fitted(form, law.noise)

    def _trial(self, law: Law, form: Form, steps: int, n_rows: int) -> tuple[Form, float]:
        form, squares, _ = self.sample.trial(form, law.noise, steps, n_rows)
        evidence = self.sample.evidence * n_rows / len(self.sample)
        # Most of the exponents that a start opens will be dropped, so they cost only their noise.
        charge = tuning.TRIAL_CHARGE * np.count_nonzero(form.free) + self.sample.price * len(
            form.kinds
        )
        charge += tuning.ODD_SHAPE_CHARGE * self.sample.columns.oddness(form)
        is_wild = not np.abs(form.values[:, FIRST_EXPONENT:]).max() < 2 * tuning.STEEPEST
        variance = squares / evidence + law.noise.least_variance
        return form, np.inf if is_wild else evidence * np.log(variance) + charge

    def _settle(self, law: Law) -> None:
        """Simplify `law` under its own noise, let in exponents that it lacks, and keep it."""
        sample = self.sample
        if not np.isfinite(law.score):
            return
        law = simplified(sample, sample.judged(tidied(sample, law.form)))
        for _ in range(tuning.MOST_ENTERING):
            if not np.isfinite(law.score):
                return
            self.keep(law)
            longer = Scan(sample, law, tuning.LAW_SEARCH_ROWS).entering()
            if longer is None:
                break
            trial = simplified(sample, sample.fitted(longer, law.noise))
            if trial.score > law.score - 1:
                break
            law = trial
        law = sample.judged(law.form)
        self.keep(law)
        if (form := expanded(law.form)) is not law.form:
            summed = simplified(sample, sample.fitted(tidied(sample, form), law.noise))
            if np.isfinite(summed.score) and sample.allows(summed.form):
                # The same formula, as people write it, so it keeps the better score.
                self.found.pop(law.form.outline(), None)
                self.keep(summed._replace(score=min(summed.score, law.score)))
