"""Does the hierarchy help? Each HRS model against its own base, on the same recipe and number of epochs."""

import fnmatch
import json
from itertools import product

import numpy as np
from common import dataset, print_row
from results_tables import MODELS, header, read

import pykeen_hyper

#: A short budget, so that the study's many runs take minutes
DATA = {"fb15k": 2, "fb15k237": 3}
SMALL = {"embedding_dim": 128, "teacher_epochs": 20}
SEEDS, ARMS = (0, 1, 2), ("full", "shuffled", "base")
#: Relations by their number of training triples
BANDS = {"all": (0, np.inf), "at most 20": (0, 20), "21 to 500": (21, 500), "over 500": (501, np.inf)}


def measure(name, model, seed, clusters_file, arm):
    splits, arguments = dataset(name), dict(SMALL)
    if arm == "base":
        arguments["variant"] = "base"
    if arm == "shuffled":  # the same sizes of clusters, with relations dealt out at random
        arguments["clusters"] = np.random.default_rng(seed).permutation(read(clusters_file)["clusters"])
    data = {"training": splits.training, "validation": splits.validation, "testing": splits.testing}
    evaluator = pykeen_hyper.HyperEvaluator(metrics="mrr", add_defaults=False, clear_on_finalize=False)
    settings = {"epochs": DATA[name], "random_seed": seed, "stopper": None, "evaluator": evaluator, "use_tqdm": False}
    result = pykeen_hyper.pipeline(**data, model=model, model_kwargs=arguments, **settings)
    reciprocals = np.mean([1 / evaluator.ranks[side, "realistic"][0] for side in ("head", "tail")], axis=0)
    counts = splits.training.mapped_triples[:, 1].bincount()[splits.testing.mapped_triples[:, 1]].numpy()
    bands = {band: reciprocals[(low <= counts) & (counts <= high)] for band, (low, high) in BANDS.items()}
    return {
        "mrr": {band: values.mean() for band, values in bands.items() if len(values) >= 100},
        "clusters": result.model.hierarchy.clusters[::2].tolist(),
    }


def train(out, pattern):
    out.mkdir(parents=True, exist_ok=True)
    for name, model, seed, arm in product(DATA, MODELS, SEEDS, ARMS):
        stem = f"study-{name}-{model}-{seed}"
        path = out / f"{stem}-{arm}.json"
        if fnmatch.fnmatch(stem, pattern) and not path.exists():
            found = measure(name, model, seed, out / f"{stem}-full.json", arm)
            path.with_suffix(".partial").write_text(json.dumps(found))
            path.with_suffix(".partial").replace(path)
            print(path.stem, found["mrr"], flush=True)


def print_table(out):
    header("data", "model", "relations, by training triples", "base", "full", "shuffled clusters")
    for name, model, band in product(DATA, MODELS, BANDS):
        runs = [
            [read(out / f"study-{name}-{model}-{seed}-{arm}.json") for seed in SEEDS]
            for arm in ("base", "full", "shuffled")
        ]
        if not all(map(all, runs)):
            if band == "all":
                print_row(name, model, band, "not run", "", "")
        elif band in runs[0][0]["mrr"] and (band == "all" or "at most 20" in runs[0][0]["mrr"]):
            values = np.array([[run["mrr"][band] for run in arm] for arm in runs])
            print_row(name, model, band, *(f"{arm.mean():.3f} ± {arm.std(ddof=1):.3f}" for arm in values))
