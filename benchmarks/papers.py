"""Train the runs behind docs/papers.md, and print its tables. Finished runs are skipped."""

import argparse
import fnmatch
import json
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from common import print_row, quieten
from results_tables import CLASSIFICATION, HRS, MODELS, header, read

import pykeen_hyper
from pykeen_hyper.engine.classification import best_threshold, corrupt
from pykeen_hyper.engine.sampling import KernelMargin
from pykeen_hyper.graph.statements import Statements
from pykeen_hyper.models.hrs import model as hrs

VARIANTS = ("base", "top-middle", "middle-bottom", "full")
#: Test MRR in Zhang et al. (2018), Table 2, in the order of MODELS and of the first three VARIANTS
PUBLISHED = {
    "fb15k237": ((0.207, 0.258, 0.310), (0.211, 0.272, 0.269), (0.244, 0.286, 0.291)),
    "wn18": ((0.408, 0.402, 0.496), (0.437, 0.416, 0.491), (0.806, 0.769, 0.912)),
    "fb15k": ((0.404, 0.463, 0.493), (0.394, 0.477, 0.469), (0.642, 0.677, 0.682)),
}
#: With and without the auxiliary task, in Yu and Yang (2021), Table 3
TRANSFORMER = {"wd50k100": (0.699, 0.661), "wd50k66": (0.515, 0.490), "wd50k33": (0.343, 0.332)}
#: Where the presets depart from the HRS paper's words, the words
LITERAL = {"TransHHRS": {"scoring_fct_norm": 2}, "DistMultHRS": {"initialization": "teacher"}}
#: Other readings of it, as changes to the literal one
READINGS = {
    "literal": {},
    "teacher-start": {"initialization": "teacher"},
    "uniform-start": {"initialization": "uniform"},
    "free-length": {"unit_length": False},
    "inherited": {},  # see `inheriting`
    "mean-penalty": {"penalties": [4096 * weight for weight in (1e-5, 1e-4, 1e-3)]},
    "ten-negatives": {},
    "l1": {"scoring_fct_norm": 1, "power_norm": False},
}
READ_ON = {"fb15k237": "paper", "wn18": "paper", "fb15k": "paper", "wn11": "paper-classification"}
PATIENCES = (25, 100, 1000)
ASSIGNMENTS = {"default": {}, "teacher": {"assignment": "teacher", "mirror": False}, "none": {"variant": "top-middle"}}


def runs():
    """Each run's name, and its arguments for `pykeen_hyper.pipeline`."""
    for name, auxiliary in product(TRANSFORMER, (True, False)):
        arguments = {"dataset": name, "preset": "paper", "model_kwargs": {"auxiliary_task": auxiliary}}
        yield f"transformer-{name}-{'with' if auxiliary else 'without'}", arguments
    for name, model, variant in product(PUBLISHED, MODELS, VARIANTS):
        arguments = {"dataset": name, "model": model, "preset": "paper", "model_kwargs": {"variant": variant}}
        yield f"hrs-{name}-{model}-{variant}", arguments
    for (name, preset), model, (reading, changes) in product(READ_ON.items(), MODELS, READINGS.items()):
        if reading != "l1" or model == "TransHHRS":
            changes = LITERAL.get(model, {}) | changes
            arguments = {"dataset": name, "model": model, "preset": preset, "model_kwargs": changes, "epochs": 150}
            if reading == "ten-negatives":
                arguments["negative_sampler_kwargs"] = {"num_negs_per_pos": 10}
            yield f"reading-{name}-{model}-{reading}", arguments | {"stopper": "nop", "use_testing_data": False}
    for name, model in product(PUBLISHED, MODELS):
        arguments = {"dataset": name, "model": model, "preset": "paper", "use_testing_data": False}
        yield f"stopping-{name}-{model}", arguments | {"stopper_kwargs": {"patience": 1000}}
    for name, model in product(CLASSIFICATION, MODELS):
        yield f"classification-{name}-{model}", {"dataset": name, "model": model, "preset": "paper-classification"}
    for name, model, (assignment, changes) in product(("fb15k237", "wn18"), MODELS, ASSIGNMENTS.items()):
        yield f"assignment-{name}-{model}-{assignment}", {"dataset": name, "model": model, "model_kwargs": changes}


def inheriting(patches):
    """In training, a negative has the sub-relation of its positive. Ranking still gives each candidate its own."""
    assign, backward = hrs.HRS.sub_relations_of, KernelMargin.backward

    def with_kernels(objective, batch, weight):
        batch["annotated"][:, 1:, 3] = batch["annotated"][:, :1, 3]
        return backward(objective, batch, weight)

    patches.enter_context(mock.patch.object(KernelMargin, "backward", with_kernels))
    patches.enter_context(mock.patch.object(hrs.HRS, "sub_relations_of", lambda model, ids: assign(model, ids[:, :1])))


@torch.no_grad()
def accuracy(model, splits, part):
    """As in the paper: a threshold on the score for each relation, chosen on validation data."""

    def scored(true, false, seed):
        known = Statements.cat(splits.facts)
        false = false.statements if false else corrupt(true.statements, known, model.num_entities, seed)[0]
        triples = torch.cat([true.mapped_triples, false.triples])
        scores = model.predict_hrt(triples.to(model.device))[:, 0].cpu().numpy()
        return scores, np.arange(len(triples)) < true.num_triples, triples[:, 1].numpy()

    scores, truth, relations = scored(splits.validation, splits.false_validation, 0)
    thresholds = np.full(model.num_relations, best_threshold(scores, truth))
    for relation in np.unique(relations):
        thresholds[relation] = best_threshold(scores[relations == relation], truth[relations == relation])
    scores, truth, relations = scored(getattr(splits, part), getattr(splits, f"false_{part}"), 1)
    return float(((scores > thresholds[relations]) == truth).mean())


def leaked_mrr(model, splits):
    """Validation MRR if every candidate had the sub-relation of the answer. That tells the scorer about the answer."""
    triples, options, total = splits.validation.mapped_triples, model.hierarchy.options, 0.0
    known, chosen = [splits.training.mapped_triples, triples], model.options_of(triples)
    for option in chosen.unique().tolist():
        model.hierarchy.options, part = options[:, option, None], triples[chosen == option]
        results = pykeen_hyper.HyperEvaluator().evaluate(model, part, additional_filter_triples=known, use_tqdm=False)
        total += results.get_metric("mrr") * len(part)
    model.hierarchy.options = options
    return total / len(triples)


def kept_mrr(history, patience):
    """The best validation MRR of a run that ends after ``patience`` epochs without a better one."""
    best_epoch, best = 0, 0.0
    for epoch, mrr in history:
        if mrr > best:
            best_epoch, best = epoch, mrr
        if epoch - best_epoch >= patience:
            break
    return best


def measure(name, arguments):
    with ExitStack() as patches:
        if name.endswith("inherited"):
            inheriting(patches)
        result = pykeen_hyper.pipeline(**arguments, use_tqdm=False)
    found = {key: result.get_metric(key) for key in ("mrr", "hits@1", "hits@10")}
    found |= {"epochs": len(result.losses), "seconds": result.train_seconds, "device": str(result.model.device)}
    if arguments.get("preset") == "paper-classification":
        found["accuracy"] = accuracy(result.model, result.splits, "validation" if "reading" in name else "testing")
    elif "reading" in name:
        found["leaked"] = leaked_mrr(result.model, result.splits)
    return found | {"validation": result.training_loop.validation_history}


def print_tables(out):
    def cell(name, write):
        return write(found) if (found := read(out / f"{name}.json")) else "not run"

    def mrr(found):
        return f"{found['mrr']:.3f}"

    def percent(found):
        return f"{100 * found['accuracy']:.1f}"

    header("`DATA`", "auxiliary task", "published MRR", "MRR", "Hits@1", "Hits@10")
    for name, figures in TRANSFORMER.items():
        for task, published in zip(("with", "without"), figures, strict=True):
            if found := read(out / f"transformer-{name}-{task}.json"):
                figures = (published, found["mrr"], found["hits@1"], found["hits@10"])
                print_row(f"`{name}`", task, *(f"{figure:.3f}" for figure in figures))
    header("`DATA`", "`MODEL`", *(f"`{variant}`" for variant in VARIANTS))
    for name, table in PUBLISHED.items():
        for model, figures, full in zip(MODELS, table, HRS[name], strict=True):
            ours = (cell(f"hrs-{name}-{model}-{variant}", mrr) for variant in VARIANTS)
            print_row(f"`{name}`", f"`{model}`", *map("{} ({:.3f})".format, ours, (*figures, full)))
    header("`DATA`", "`MODEL`", *(f"`{reading}`" for reading in READINGS))
    for (name, preset), model in product(READ_ON.items(), MODELS):
        ours = (cell(f"reading-{name}-{model}-{key}", mrr if preset == "paper" else percent) for key in READINGS)
        print_row(f"`{name}`", f"`{model}`", *ours)
    header("`DATA`", "`MODEL`", *(f"patience {patience}" for patience in PATIENCES))
    for name, model in product(PUBLISHED, MODELS):
        if found := read(out / f"stopping-{name}-{model}.json"):
            print_row(f"`{name}`", f"`{model}`", *(f"{kept_mrr(found['validation'], n):.3f}" for n in PATIENCES))
    header("`MODEL`", "`literal`", "`inherited`")
    for model in MODELS:
        names = (f"reading-fb15k237-{model}-{key}" for key in ("literal", "inherited"))
        print_row(f"`{model}`", *(cell(name, "{0[mrr]:.3f}, leaked {0[leaked]:.3f}".format) for name in names))
    header("`DATA`", *(f"`{model}`" for model in MODELS))
    for name, figures in CLASSIFICATION.items():
        ours = (cell(f"classification-{name}-{model}", percent) for model in MODELS)
        print_row(f"`{name}`", *(f"{own} ({published})" for own, published in zip(ours, figures, strict=True)))
    header("`DATA`", "`MODEL`", *ASSIGNMENTS)
    for name, model in product(("fb15k237", "wn18"), MODELS):
        print_row(f"`{name}`", f"`{model}`", *(cell(f"assignment-{name}-{model}-{key}", mrr) for key in ASSIGNMENTS))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="runs to train, such as 'hrs-wn18-*'")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "out" / "papers")
    parser.add_argument("--device")
    parser.add_argument("--tables", action="store_true", help="train nothing, and print the tables")
    options = parser.parse_args()
    quieten()
    options.out.mkdir(parents=True, exist_ok=True)
    for pattern, (name, arguments) in product([] if options.tables else options.patterns, list(runs())):
        if fnmatch.fnmatch(name, pattern) and not (path := options.out / f"{name}.json").exists():
            found = measure(name, arguments | {"device": options.device})
            path.write_text(json.dumps(found))
            print(name, *(f"{key} {found[key]:.4g}" for key in ("mrr", "epochs", "seconds")), flush=True)
    print_tables(options.out)
