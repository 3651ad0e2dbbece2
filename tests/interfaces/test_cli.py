import json
import signal
import subprocess
import sys

import pandas as pd
import pytest
from click.testing import CliRunner

import lineal
from lineal.cli import main
from lineal.cli.commands import MODELS
from support import AUTO, close

FIVE = "mpg ~ cylinders + displacement + horsepower + weight + acceleration"
COMMAND = [sys.executable, "-m", "lineal"]


def run(*arguments, stdin=None):
    return CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)


def test_the_main_job():
    text = run("fit", AUTO, FIVE).stdout
    assert "R-squared: 0.7077, RMSE: 4.214, adjusted R-squared: 0.7039" in text


@pytest.mark.parametrize("model", [model for model in MODELS if model != "iv"])
def test_every_model_fits_saves_and_predicts(model, tmp_path):
    saved = tmp_path / "model.json"
    record = json.loads(run("fit", AUTO, FIVE, "--model", model, "--json", "--save", saved).stdout)
    fit = getattr(lineal, model)(FIVE, AUTO)
    close(record["coef"], fit.coef)
    lines = run("predict", saved, AUTO, "--keep", "name,year").stdout.splitlines()
    assert lines[0] == "name,year,prediction"
    close([float(line.split(",")[2]) for line in lines[1:]], fit.predict(AUTO))


def test_standard_input_with_further_passes(tmp_path):
    flags = [
        "--check",
        "--cv",
        "5",
        "--test-size",
        "0.25",
        "--cov",
        "HC3",
        "--save",
        tmp_path / "m",
    ]
    record = json.loads(run("fit", "-", FIVE, *flags, "--json", stdin=AUTO.read_text()).stdout)
    assert record["n"] == record["cv"]["n"] == 392 - record["test"]["n"]
    assert "use --weights or" in record["check"]["white"]["advice"]
    run(
        "predict",
        tmp_path / "m",
        "-",
        "--interval",
        "-o",
        tmp_path / "out.csv",
        stdin=AUTO.read_text(),
    )
    close(pd.read_csv(tmp_path / "out.csv"), lineal.load(tmp_path / "m").predict_interval(AUTO))


def test_describe():
    assert "horsepower    392        0   104.47" in run("describe", AUTO).stdout
    assert json.loads(run("describe", AUTO, "--json").stdout)["levels"][-2:] == [None, 301]


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        (["fit", AUTO, "mpg ~ horsepwer"], None, "Did you mean 'horsepower'?"),
        (
            ["fit", "-", "y ~ x"],
            "y,x\n1,2\n2,\n",
            "line 3 of the input. Fill it in, or leave such rows out with --missing drop",
        ),
        (["fit", "-", "y ~ x"], 'y,x\n1,"2,000"\n', '--decimal "."'),
        (["fit", "-", "y ~ x"], "y,x\n1,2\n1,3\n2,\x1b[2J\n", "'\\x1b[2J'"),
        (
            ["fit", "-", "y ~ `cov=`"],
            "y,cov=\n1,2\n2,3\n3,4\n4,alpha=1\n",
            "'cov=' has 'alpha=1' at line 5",
        ),
        (["fit", AUTO, FIVE, "--lags", "2"], None, "--lags applies only to --cov HAC"),
        (["fit", "absent.csv", "y ~ x"], None, "No such file or directory: 'absent.csv'"),
        (["fit", AUTO, FIVE, "--alpha", "1"], None, "--alpha does not apply to --model ols"),
        (["fit", AUTO, FIVE, "--model", "lasso", "--alpha", "-1"], None, "--alpha must be"),
        (["fit", AUTO, FIVE, "--save", AUTO], None, "would overwrite the data"),
        (["predict", AUTO, AUTO], None, "not a file that lineal saved"),
    ],
)
def test_bad_input_exits_2_with_one_message(arguments, stdin, message):
    result = run(*arguments, stdin=stdin)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr


def test_a_closed_pipe_and_ctrl_c_are_quiet(tmp_path):
    lineal.ols("mpg ~ weight", AUTO).save(tmp_path / "m")
    (tmp_path / "long.csv").write_text("weight\n" + "3000\n" * 200_000)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    for stop, status in (
        (lambda p: p.stdout.close(), 141),
        (lambda p: p.send_signal(signal.SIGINT), 130),
    ):
        with subprocess.Popen(
            [*COMMAND, "predict", tmp_path / "m", tmp_path / "long.csv"],
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            **pipes,
        ) as process:
            process.stdout.readline()
            stop(process)
            assert (process.stderr.read(), process.wait()) == (b"", status)


def imported_by(code):
    script = f"import sys, lineal\n{code}\nprint(*{{name.split('.')[0] for name in sys.modules}})"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_heavy_libraries_load_only_when_needed():
    heavy = {"scipy", "polars", "pandas", "formulaic", "rich", "matplotlib", "sklearn"}
    assert not imported_by("lineal.ols([1, 2, 4], [1, 3, 4]).se") & heavy
    assert "numpy" not in imported_by("import lineal.cli")
    work = f"lineal.ols('mpg ~ poly(weight, 2) * C(origin)', {str(AUTO)!r}).anova()"
    assert not imported_by(work) & {"pandas", "formulaic"}


def test_a_missing_extra_says_what_to_install(tmp_path):
    script = "import sys; sys.modules['matplotlib'] = None; from lineal.cli import main; main()"
    result = subprocess.run(
        [sys.executable, "-c", script, "fit", AUTO, FIVE, "--report", tmp_path / "r"],
        capture_output=True,
        text=True,
    )
    assert result.returncode == 2
    assert 'pip install ".[plot]"' in result.stderr


def test_bounds_constraints_and_digits():
    flags = "--bounds", "weight=-0.004:", "--constraints", "cylinders = acceleration", "--cv", "3"
    record = json.loads(run("fit", AUTO, FIVE, *flags, "--json").stdout)
    options = {"bounds": {"weight": (-0.004, None)}, "constraints": "cylinders = acceleration"}
    close(record["coef"], lineal.ols(FIVE, AUTO, **options).coef)
    close(record["cv"]["rmse"], lineal.cross_validate(FIVE, AUTO, folds=3, **options).rmse)
    assert record["binding"] == ["weight"]
    twice = "--constraints", "weight = 0", "--constraints", "cylinders = 1", "--json"
    assert json.loads(run("fit", AUTO, FIVE, *twice).stdout)["coef"][1::3] == [1, 0]
    assert "R-squared: 0.71," in run("fit", AUTO, FIVE, "--digits", "2").stdout
    assert "0 of 5 slopes" in run("fit", AUTO, FIVE, "--model", "lasso", "--bounds", "0:0").stdout
    assert "write --bounds as" in run("fit", AUTO, FIVE, "--bounds", "weight>0").stderr


def test_knots_and_medians_from_standard_input():
    formula = "mpg ~ ns(weight, 3) + fill(year, 'median')"
    record = json.loads(run("fit", "-", formula, "--json", stdin=AUTO.read_bytes()).stdout)
    close(record["coef"], lineal.ols(formula, AUTO).coef)
