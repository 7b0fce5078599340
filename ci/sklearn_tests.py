"""scikit-learn's own tests of trees and forests, with our classes in place of its own.

A test that is known to fail is listed with the reason, for scikit-learn 1.9. Any other failure fails the run,
and so does a listed test that passes.
"""

import sys
from contextlib import chdir
from fnmatch import fnmatchcase
from tempfile import TemporaryDirectory

import pytest
import sklearn.ensemble
import sklearn.tree

import fasttree

MODULES = ["tree.tests.test_tree", "tree.tests.test_monotonic_tree", "tree.tests.test_split"]
MODULES += ["ensemble.tests.test_forest"]
CLASSES = {sklearn.tree: ("DecisionTree", "ExtraTree"), sklearn.ensemble: ("RandomForest", "ExtraTrees")}

# By reason, patterns for "name(parameters)".
KNOWN_FAILURES = {
    "the input is refused, in other words": [
        "test_error",
        "test_class_weight_errors(*TreeClassifier)",
        "test_min_sample_split_1_error(*)",
        "test_bad_monotonic_cst_raises(*)",
        "test_unfitted_feature_importances(*Classifier)",
        "test_unfitted_feature_importances(*Regressor)",
        "test_forest_oob_score_requires_bootstrap(*)",
        "test_poisson_y_positive_check",
        "test_max_samples_bootstrap(*)",
    ],
    "the input is refused, with the other of ValueError and TypeError": [
        "test_sample_weight_invalid",
        "test_forest_y_sparse(*)",
    ],
    "it uses a private attribute or class of scikit-learn's": [
        "test_build_pruned_tree_py",
        "test_build_pruned_tree_infinite_loop",
        "test_validate_y_class_weight(*)",
        "test_class_weights_forest(*)",
        "test_oob_not_computed_twice(*)",
        "test_max_samples_geq_one(*)",
        "test_mse_criterion_object_segfault_smoke_test(*)",
    ],
    "values under 1e-7 apart can be separated": ["test_almost_constant_feature(*)"],
    "values beyond float32 are accepted": ["test_big_input"],
    "max_leaf_nodes reserves no memory, so any value is accepted": ["test_huge_allocations"],
    "gaps in a sparse matrix are accepted": ["test_missing_value_errors(*csr*)"],
    "several outputs of many classes get an out-of-bag score": [
        "test_classifier_error_oob_score_multiclass_multioutput(*)"
    ],
    "a warm start with another number of outputs is refused": ["test_class_weight_errors(*)"],
    "friedman_mse is not deprecated": ["test_friedman_mse_deprecation*"],
    "a leaf of exactly 30% of the weight reaches a minimum of 0.30000000000000004": [
        "test_min_weight_fraction_leaf_on_sparse_input(*DecisionTree*)"
    ],
    "with one known value, a random split parts missing from present, at an infinite threshold": [
        "test_random_splitter_missing_values_uses_non_missing_min_max(single-non-missing)"
    ],
    "a seed draws other rows": [
        "test_forest_multioutput_integral_regression_target(*)",
        "test_forest_classifier_oob(True-X1-y1-0.65-*-ExtraTreesClassifier)",
    ],
    "siblings are numbered side by side": ["test_distribution"],
    "threads are native, not joblib's": ["test_backend_respected"],
}


class KnownFailures:
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        for item in items:
            name = item.name.replace("[", "(").replace("]", ")")
            for reason, patterns in KNOWN_FAILURES.items():
                if any(fnmatchcase(name, pattern) for pattern in patterns):
                    item.add_marker(pytest.mark.xfail(reason=reason, strict=True))
                    break


def main() -> int:
    for module, stems in CLASSES.items():
        for name in (stem + task for stem in stems for task in ("Classifier", "Regressor")):
            setattr(module, name, getattr(fasttree, name))
    arguments = ["--quiet", "-p", "no:cacheprovider", "--disable-warnings", *sys.argv[1:], "--pyargs"]
    with TemporaryDirectory() as folder, chdir(folder):  # away from our own settings for pytest
        return pytest.main([*arguments, *(f"sklearn.{module}" for module in MODULES)], [KnownFailures()])


if __name__ == "__main__":
    sys.exit(main())
