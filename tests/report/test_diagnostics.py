import numpy as np

from pspunn.report.diagnostics import confusion_figure, exponents_figure, residuals_figure


def written(axes):
    return {text.get_position(): text.get_text() for text in axes.texts}


def test_the_confusion_matrix_has_actual_classes_in_rows():
    figure = confusion_figure(np.array(["2", "2", "2", "10"]), np.array(["2", "10", "10", "10"]))
    assert written(figure.axes[0]) == {(0, 0): "1", (1, 0): "2", (1, 1): "1"}


def test_residuals_are_actual_minus_predicted():
    figure = residuals_figure(np.array([1.0, 5.0]), np.array([2.0, 3.0]), "y")
    assert figure.axes[1].collections[0].get_offsets().tolist() == [[2, -1], [3, 2]]


def test_only_used_inputs_are_drawn_and_their_names_stay_text():
    figure = exponents_figure(np.array([[1.5, 0, -2]]), [r"$\nope$", "unused", "b"])
    figure.draw_without_rendering()
    axes = figure.axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == [r"\$\nope\$", "b"]
    assert written(axes) == {(0, 0): "1.5", (0, 1): "-2"}


def test_one_steep_exponent_leaves_the_others_their_colour():
    figure = exponents_figure(np.array([[400, 1, -2, 0, 1]]), list("abcde"))
    assert figure.axes[0].images[0].get_clim() == (-6, 6)
