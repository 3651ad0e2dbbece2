"""scikit-learn's linear-model tests, from the installed package, with lineal's classes in place."""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import sklearn.linear_model

from support import ROOT

MODULES = "base common coordinate_descent sparse_coordinate_descent ridge sgd".split()
# By the words in which docs/migrating.md names the difference.
EXPECTED_FAILURES = {
    "only choose a route": """
        warm_start warm_start_convergence warm_start_convergence_with_regularizer_decrement
        elasticnet_precompute_incorrect_gram overridden_gram_matrix lassoCV_does_not_set_precompute
        regularization_limits_ridge_gcv n_iter ridge_fit_intercept_sparse_error
        ridge_fit_intercept_sparse_sag ridge_positive_error_test lbfgs_solver_error
        plain_has_no_average_attr late_onset_averaging_reached adaptive_longer_than_constant
        power_t_limits sgd_averaged_computed_correctly sgd_averaged_partial_fit average_sparse
    """,
    "tightened to 1e-8": """
        lasso_dual_gap 1d_multioutput_enet_and_multitask_enet_cv
        1d_multioutput_lasso_and_multitask_lasso_cv enet_coordinate_descent_raises_convergence
        sparse_enet_coordinate_descent
    """,
    "never changes X": "inplace_data_preprocessing enet_copy_X_False_check_input_False",
    "scikit-learn refuses or warns of": """
        raises_value_error_if_positive_and_sparse enet_nonfinite_params lasso_alpha_warning
        check_input_false
    """,
    "worded differently": "enet_l1_ratio ridge_individual_penalties",
    "always float64": "enet_float_precision dtype_match dtype_match_cholesky sgd_dtype_match",
    "other than squared error": "sgd_epsilon_insensitive sgd_huber_fit",
    "the last digits": "sgd_reg uniform_targets",
}


def test_only_the_documented_differences_fail(tmp_path):
    folder = Path(sklearn.linear_model.__file__).parent / "tests"
    options = f"-q -p sklearn_swap -p no:cacheprovider -c {os.devnull} --tb=no".split()
    files = [folder / f"test_{name}.py" for name in MODULES]
    environment = {"PYTHONPATH": str(Path(__file__).parent), "LINEAL_OUTCOMES": "outcomes.json"}
    command = [sys.executable, "-m", "pytest", *options, "--rootdir", folder, *files]
    subprocess.run(command, cwd=tmp_path, env=os.environ | environment, capture_output=True)

    outcomes = json.loads((tmp_path / "outcomes.json").read_text())
    counts = Counter(outcomes.values())
    print(f"{counts['passed']:,} of {len(outcomes):,} pass")
    failed = {
        re.search(r"::test_(\w+)", key)[1] for key, own in outcomes.items() if own == "failed"
    }
    assert failed - set(" ".join(EXPECTED_FAILURES.values()).split()) == set()
    assert counts["passed"] > 1000
    manual = " ".join((ROOT / "docs" / "migrating.md").read_text().split())
    assert [reason for reason in EXPECTED_FAILURES if reason not in manual] == []
