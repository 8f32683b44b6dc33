import numpy as np

from pspunn.report.diagnostics import confusion_figure, residuals_figure


def written(axes):
    return {text.get_position(): text.get_text() for text in axes.texts}


def test_the_confusion_matrix_has_actual_classes_in_rows():
    figure = confusion_figure(np.array(["2", "2", "2", "10"]), np.array(["2", "10", "10", "10"]))
    assert written(figure.axes[0]) == {(0, 0): "1", (1, 0): "2", (1, 1): "1"}


def test_residuals_are_actual_minus_predicted():
    figure = residuals_figure(np.array([1.0, 5.0]), np.array([2.0, 3.0]), "y")
    assert figure.axes[1].collections[0].get_offsets().tolist() == [[2, -1], [3, 2]]


def test_residuals_of_a_target_that_spans_decades_have_log_axes_and_own_up_to_what_they_omit():
    actual = np.geomspace(0.1, 1000, 9)
    figure = residuals_figure(actual, np.r_[-1, actual[1:] / 2], "y")
    left, right = figure.axes
    assert (left.get_xscale(), left.get_yscale(), right.get_xscale()) == ("log",) * 3
    np.testing.assert_allclose(right.collections[0].get_offsets()[:, 1], [2] * 8)
    assert "1 of 9 predictions are not positive" in figure.get_suptitle()
    assert residuals_figure(actual + 100, actual + 99, "y").axes[0].get_xscale() == "linear"
