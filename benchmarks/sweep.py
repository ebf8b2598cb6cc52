"""Train the runs behind docs/results.md, and print its tables.

Stop it at any time: finished runs are skipped, and an interrupted one resumes from its checkpoint.
"""

import argparse
import fnmatch
import json
import shlex
from pathlib import Path

import hierarchy_study
from results_tables import (
    ABLATION_EPOCHS,
    ABLATIONS,
    CLASSIFICATION,
    HRS,
    MODELS,
    TRANSFORMER,
    plot_curves,
    print_tables,
)

from pykeen_hyper import load
from pykeen_hyper.cli import main as command_line


def commands():
    """Each run's name, and its options for `pykeen-hyper train`."""
    for name in TRANSFORMER:
        for protocol in ("paper", "default"):
            yield f"{name}-{protocol}", f"--dataset {name} --protocol {protocol}"
    for name, (setting, _) in ABLATIONS.items():
        yield (
            f"ablation-{name}",
            f"--dataset wd50k100 --protocol paper --epochs {ABLATION_EPOCHS} --no-evidence --set {setting}",
        )
    yield "codexsmall-DistMultHRS", "--dataset codexsmall"
    for name in HRS | CLASSIFICATION:
        for model in MODELS:
            yield f"{name}-{model}", f"--dataset {name} --model {model}"


def train(folder, options):
    if not (folder / "run.json").exists():
        command_line(["train", *shlex.split(options), "--out", str(folder), "--resume"], standalone_mode=False)
    verdicts = folder / "classification.json"
    if folder.name.partition("-")[0] in CLASSIFICATION and not verdicts.exists():
        run = load(folder)
        verdicts.write_text(json.dumps(run.metrics.get("classification") or run.classification_accuracy()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="runs to train, such as 'wn18-*' or 'study-*'")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "out")
    parser.add_argument("--tables", action="store_true", help="train nothing; print the tables and draw the plot")
    arguments = parser.parse_args()
    for pattern in [] if arguments.tables else arguments.patterns:
        for name, options in commands():
            if fnmatch.fnmatch(name, pattern):
                print(name, flush=True)
                train(arguments.out / name, options)
        hierarchy_study.train(arguments.out, pattern)
    if arguments.tables:
        print_tables(arguments.out)
        hierarchy_study.print_table(arguments.out)
        plot_curves(arguments.out)
