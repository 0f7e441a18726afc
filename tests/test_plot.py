import io

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs, make_moons
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, PolynomialFeatures, StandardScaler

import svm_ext
from svm_ext import SVC, SVR, NuSVC, NuSVR, OneClassSVM, SVMGridSearchCV, diagnose

pytest.importorskip("matplotlib").use("Agg")
plt = pytest.importorskip("matplotlib.pyplot")
plot = svm_ext.plot

X, y = make_moons(80, noise=0.2, random_state=0)
x, target = X[:, :1], np.sin(2 * X[:, 0]) + X[:, 1] / 4


@pytest.fixture
def ax():
    yield plt.subplots()[1]
    plt.close("all")


def ordered(points):
    return points[np.lexsort(points.T)]


def rings(ax):
    return ordered(np.vstack([artist.get_offsets().reshape(-1, 2) for artist in ax.collections[-2:]]))


def contours(ax, filled):
    return [artist for artist in ax.collections if getattr(artist, "filled", None) is filled]


def words(texts):
    return [text.get_text() for text in texts]


def framed(ax):
    column, row = (round(corner + 0.5) for corner in ax.patches[0].get_xy())
    return words(ax.get_xticklabels())[column], words(ax.get_yticklabels())[row]


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array, np.ndarray.tolist])
@pytest.mark.parametrize("svm", [SVC(), NuSVC(nu=0.3)])
def test_margin_lines_are_the_levels_of_the_decision_function(ax, svm, storage):
    assert plot.margin(svm.fit(storage(X), y), storage(X), y, ax=ax) is ax
    (lines,) = contours(ax, filled=False)
    for level, path in zip([-1, 0, 1], lines.get_paths(), strict=True):
        assert_allclose(svm.decision_function(path.vertices), level, atol=0.01)
    assert_array_equal(rings(ax), ordered(X[svm.support_]))


def test_a_pipeline_is_drawn_in_the_units_of_its_input(ax):
    raw = X * [1000, 1]
    model = make_pipeline(StandardScaler(), PolynomialFeatures(3), SVC(kernel="linear")).fit(raw, y)
    assert plot.margin(model, raw) is ax  # the current axes
    assert_array_equal(rings(ax), ordered(raw[model[-1].support_]))
    assert_allclose(model.decision_function(contours(ax, filled=False)[0].get_paths()[1].vertices), 0, atol=0.01)


@pytest.mark.parametrize("n_classes", [3, 12])
def test_each_class_has_a_region_in_the_colour_of_its_points(ax, n_classes):
    centres = np.column_stack(np.divmod(np.arange(n_classes), 3))
    points, labels = make_blobs(10 * n_classes, centers=centres, cluster_std=0.1, random_state=0)
    plot.margin(SVC(C=10, gamma=1).fit(points, labels), points, labels, ax=ax)
    regions, dots = contours(ax, filled=True), ax.collections[-n_classes - 2 : -2]
    for centre, region, dot in zip(centres, regions, dots, strict=True):
        assert region.get_paths()[0].contains_point(centre)
        assert_allclose(region.get_facecolor()[0, :3], dot.get_facecolor()[0, :3])
    assert len({tuple(dot.get_facecolor()[0]) for dot in dots}) == n_classes
    assert ("0" in words(ax.get_legend().get_texts())) == (n_classes <= 10)


def test_one_class_has_a_boundary_and_no_margins(ax):
    model = OneClassSVM(nu=0.2).fit(X)
    plot.margin(model, X, ax=ax)
    assert_array_equal(contours(ax, filled=False)[0].levels, [0])
    assert_array_equal(ax.collections[-4].get_offsets(), X[model.predict(X) == -1])
    assert words(ax.get_legend().get_texts()) == ["outlier", "inlier", "on the margin", "at its bound"]


@pytest.mark.filterwarnings("error:.*feature names")
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_names_are_shown_literally(ax, library):
    table = pytest.importorskip(library).DataFrame({r"$\nonsense$": X[:, 0], "_b": X[:, 1]})
    labels = np.array(["_other", "$5 to $9"])[y]
    plot.margin(SVC().fit(table, labels), table, labels, ax=ax)
    with plt.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(picture := io.StringIO(), format="svg")
    for name in (r"$\nonsense$", "_b", "_other", "$5 to $9"):
        assert f">{name}</text>" in picture.getvalue()


@pytest.mark.parametrize("model", [SVR(epsilon=0.2), SVR(epsilon=9), make_pipeline(StandardScaler(), NuSVR(nu=0.3))])
def test_the_tube_lies_epsilon_from_the_prediction(ax, model):
    assert plot.tube(model.fit(x, target), x, target, ax=ax) is ax
    edge = ax.collections[0].get_paths()[0].vertices
    assert_allclose(abs(edge[:, 1] - model.predict(edge[:, :1])), diagnose(model, x, target).epsilon)
    support = (model if isinstance(model, SVR) else model[-1]).support_
    assert_array_equal(rings(ax), ordered(np.column_stack([x, target])[support]))


def test_what_cannot_be_drawn_is_refused_before_any_ink(ax, tmp_path):
    model, wide = SVC().fit(X, y), np.hstack([X, X])
    svm_ext.save_libsvm(model, tmp_path / "model")
    for draw, arguments, error, message in [
        (plot.margin, (SVC(), X, y), NotFittedError, "not fitted"),
        (plot.margin, (StandardScaler(), X, y), TypeError, "estimator of svm_ext"),
        (plot.margin, (SVR().fit(X, y), X, y), TypeError, "tube"),
        (plot.margin, (SVC().fit(wide, y), wide, y), ValueError, r"\(n_samples, 2\)"),
        (plot.margin, (model, X[:9], y[:9]), ValueError, "training data"),
        (plot.margin, (model, X, y + 1), ValueError, "classes"),
        (plot.margin, (SVC(kernel="precomputed").fit(X @ X.T, y), X, y), ValueError, "precomputed"),
        (plot.margin, (svm_ext.load_libsvm(tmp_path / "model"), X, y), ValueError, "LIBSVM"),
        (plot.tube, (model, X, y), TypeError, "margin"),
        (plot.tube, (SVR().fit(X, y), X, y), ValueError, r"\(n_samples, 1\)"),
        (plot.search, (SVMGridSearchCV(SVC(), {}),), NotFittedError, "not fitted"),
        (plot.search, (SVMGridSearchCV(SVC(), {"C": [1]}).fit(X, y), "nu"), ValueError, "no 'nu'"),
    ]:
        with pytest.raises(error, match=message):
            draw(*arguments, ax=ax)
        assert not ax.has_data()


@pytest.mark.parametrize("Search", [SVMGridSearchCV, GridSearchCV])
def test_a_cell_holds_the_best_score_over_the_other_parameters(ax, Search):
    result = Search(SVC(), {"C": [0.1, 1, 10], "gamma": [0.1, 2], "kernel": ["rbf", "poly"]}, cv=2).fit(X, y)
    assert plot.search(result, ax=ax) is ax
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("C", "gamma")
    expected = result.cv_results_["mean_test_score"].reshape(3, 2, 2).max(axis=2).T
    assert_array_equal(ax.images[0].get_array(), expected)
    assert words(ax.texts) == [f"{score:.3f}" for score in expected.ravel()]
    assert framed(ax) == (str(result.best_params_["C"]), str(result.best_params_["gamma"]))


def test_ticks_are_ordered_and_tell_close_values_apart(ax):
    grid = [{"kernel": ["linear"], "C": [10, 1.0]}, {"C": [1, 1.00001], "gamma": [2, "scale"]}]
    plot.search(SVMGridSearchCV(SVC(), grid, cv=2).fit(X, y), x="gamma", ax=ax)
    assert words(ax.get_xticklabels()) == ["-", "scale", "2"]
    assert words(ax.get_yticklabels()) == ["1", "1.00001", "10"]


@pytest.mark.filterwarnings("ignore:One or more of the")
def test_failed_fits_are_blank_and_the_metric_follows_refit(ax):
    result = SVMGridSearchCV(NuSVC(class_weight={0: 3}), {"nu": [0.2, 0.9]}, scoring=["f1", "roc_auc"], refit="roc_auc")
    with pytest.warns(FitFailedWarning):
        result.fit(X, y)
    assert plot.search(result, ax=ax).images[0].get_array().tolist() == [[result.best_score_, None]]
    assert plot.search(result, metric="f1", ax=ax).images[1].get_array()[0, 0] == result.cv_results_["mean_test_f1"][0]


def test_a_crowded_grid_drops_its_numbers_and_some_ticks(ax):
    plot.search(SVMGridSearchCV(SVC(), {"C": np.logspace(-2, 2, 30)}, cv=2).fit(X, y), ax=ax)
    assert not ax.texts
    assert len(ax.get_xticks()) == 10


def test_tube_is_the_fitted_one_after_set_params(ax):
    model = SVR(epsilon=0.25).fit(x, target).set_params(epsilon=3, C=50, kernel="precomputed")
    plot.tube(model, x, target, ax=ax)
    assert "tube, epsilon = 0.25" in words(ax.get_legend().get_texts())
    assert_array_equal(rings(ax), ordered(np.c_[x, target][model.support_]))


def test_margin_is_the_fitted_one_after_set_params(ax):
    model, other = SVC().fit(X, y), plt.subplots()[1]
    plot.margin(model, X, y, ax=ax)
    plot.margin(model.set_params(C=50, gamma=9.0, kernel="precomputed"), X, y, ax=other)
    (before,), (after,) = contours(ax, filled=False), contours(other, filled=False)
    for found, expected in zip(after.get_paths(), before.get_paths(), strict=True):
        assert_array_equal(found.vertices, expected.vertices)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("svm", [SVC(), NuSVC(nu=0.4), OneClassSVM(nu=0.3)], ids=str)
def test_support_vectors_are_marked_by_their_place(ax, svm, n_classes):
    points, labels = make_blobs(120, centers=n_classes, cluster_std=2, random_state=0)
    plot.margin(svm.fit(points, labels), points, labels, ax=ax)
    found = diagnose(svm, points, labels)
    beyond = np.unique(
        np.concatenate([rows[slack > 2e-3] for rows, slack in zip(found.rows, found.slack, strict=True)])
    )
    on, bound = ax.collections[-2:]
    assert_array_equal(bound.get_offsets(), points[beyond])
    assert_array_equal(on.get_offsets(), points[np.setdiff1d(svm.support_, beyond)])
    shapes = [artist.get_paths()[0].vertices.tobytes() for artist in ax.collections[-4:]]
    assert shapes[0] != shapes[1] and shapes[2] != shapes[3]


def test_a_pipeline_that_reduces_the_features_is_drawn_in_its_output(ax):
    wide, labels = make_blobs(90, 6, random_state=0)
    model = SVMGridSearchCV(make_pipeline(StandardScaler(), PCA(2), SVC()), {"svc__C": [1]}).fit(wide, labels)
    plot.margin(model, wide, labels, ax=ax)
    best = model.best_estimator_
    assert_array_equal(rings(ax), ordered(best[:-1].transform(wide)[best[-1].support_]))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("pca0", "pca1")
    other = plot.tube(make_pipeline(PCA(1), SVR()).fit(wide, labels), wide, labels, ax=plt.subplots()[1])
    assert other.get_xlabel() == "pca0"


@pytest.mark.parametrize("layout", [None, "constrained"])
@pytest.mark.parametrize("size", [(3, 2.5), (9, 6)])
def test_legends_cover_no_data(size, layout):
    figure, (left, right) = plt.subplots(1, 2, figsize=(2 * size[0], size[1]), layout=layout)
    points, labels = make_blobs(200, centers=7, random_state=0)
    plot.margin(SVC().fit(points, labels), points, labels, ax=left)
    plot.tube(SVR().fit(x, target), x, target, ax=right)
    figure.canvas.draw()
    for ax, shown in (left, points), (right, np.c_[x, target]):
        box = ax.get_legend().get_window_extent()
        assert box.y0 > ax.transData.transform(shown)[:, 1].max()
        assert ax.bbox.x0 <= box.x0 and box.x1 <= ax.bbox.x1
    plt.close(figure)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_an_automatic_search_is_drawn_on_logarithmic_axes(ax, kernel):
    result = SVMGridSearchCV(SVC(kernel=kernel)).fit(X, y)
    plot.search(result, ax=ax)
    assert (ax.get_xscale(), ax.get_xlabel()) == ("log", "C")
    assert ax.get_yscale() == ("log" if kernel == "rbf" else "linear")
    best = result.best_params_["C"], result.best_params_.get("gamma", result.best_score_)
    assert_allclose(ax.collections[-1].get_offsets(), [best])


@pytest.mark.parametrize("kernel", ["chi2", "intersection"])
def test_a_kernel_for_histograms_is_not_asked_for_negative_values(ax, kernel):
    counts = X - X.min(axis=0)
    assert plot.margin(SVC(kernel=kernel).fit(counts, y), counts, y, ax=ax).dataLim.x0 == 0
    plot.tube(SVR(kernel=kernel).fit(counts[:, :1], target), counts[:, :1], target, ax=ax)


def test_a_categorical_column_is_drawn_as_it_is_encoded(ax):
    table = pytest.importorskip("pandas").DataFrame({"kind": np.where(X[:, 1] > 0, "u", "v"), "size": X[:, 0]})
    encoder = make_column_transformer((OrdinalEncoder(), ["kind"]), remainder="passthrough")
    assert "kind" in plot.margin(make_pipeline(encoder, SVC()).fit(table, y), table, y, ax=ax).get_xlabel()
