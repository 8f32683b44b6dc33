from sklearn.utils.estimator_checks import parametrize_with_checks

from pspunn import CascadeCorrelationClassifier, EPUNNClassifier, PSOMLPClassifier


@parametrize_with_checks(
    [
        CascadeCorrelationClassifier(3),
        PSOMLPClassifier(max_iter=30),
        EPUNNClassifier(population_size=100, max_iter=20),
    ]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
