"""The sweep's results beside the published figures."""

import json

from common import print_row

MODELS = ("TransEHRS", "TransHHRS", "DistMultHRS")
#: Test MRR in Yu and Yang (2021), Tables 2 to 4
TRANSFORMER = {
    "wd50k100": 0.699,
    "wd50k": 0.356,
    "jf17k": 0.582,
    "wikipeople": 0.501,
    "wd50k33": 0.343,
    "wd50k66": 0.515,
}
#: Run for fewer epochs than the default, with a first row that changes nothing
ABLATION_EPOCHS = 12
ABLATIONS = {
    "none": ("auxiliary_task=true", 0.699),
    "auxiliary-task": ("auxiliary_task=false", 0.661),
    "entity-norm": ("entity_norm=false", 0.653),
    "entity-dropout": ("entity_dropout=0", 0.672),
    "relation-norm": ("relation_norm=false", 0.693),
    "neighbourhood": ("neighbourhood_dim=null", None),
    "links": ("link_limit=null", None),
}
#: Test MRR and accuracy in Zhang et al. (2018), Tables 2 and 6, in the order of MODELS
HRS = {"fb15k237": (0.311, 0.309, 0.315), "fb15k": (0.510, 0.509, 0.739), "wn18": (0.490, 0.482, 0.891)}
CLASSIFICATION = {"wn11": (86.8, 87.6, 88.9), "fb13": (88.4, 88.9, 89.0), "fb15k": (87.6, 88.7, 89.1)}


def read(path):
    return json.loads(path.read_text()) if path.exists() else None


def ranking_cells(folder):
    if (metrics := read(folder / "metrics.json")) is None:
        return "not run", "", "", "", "", ""
    test = metrics["test"]
    return (
        f"{metrics['model_only']['mrr']:.3f}",
        *(f"{test[name]:.3f}" for name in ("mrr", "hits@1", "hits@10")),
        metrics["epochs"],
        f"{metrics['train_seconds'] / 60:.1f}",
    )


def header(*names):
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


def print_tables(out):
    measured = ("the model alone", "MRR", "Hits@1", "Hits@10", "epochs", "minutes")
    header("`DATA`", "`PROTOCOL`", "published MRR", *measured)
    for name, published in TRANSFORMER.items():
        for protocol in ("paper", "default"):
            print_row(
                f"`{name}`",
                f"`{protocol}`",
                published if protocol == "paper" else "",
                *ranking_cells(out / f"{name}-{protocol}"),
            )
    header("`SETTING`", "published MRR", measured[0])
    for name, (setting, published) in ABLATIONS.items():
        print_row(f"`{setting}`", published or "", *ranking_cells(out / f"ablation-{name}")[:1])
    header("`DATA`", "`MODEL`", "published MRR", *measured)
    for name, figures in HRS.items():
        for model, published in zip(MODELS, figures, strict=True):
            print_row(f"`{name}`", f"`{model}`", f"{published:.3f}", *ranking_cells(out / f"{name}-{model}"))
    header("`DATA`", "`MODEL`", "published accuracy, %", "accuracy, %")
    for name, figures in CLASSIFICATION.items():
        for model, published in zip(MODELS, figures, strict=True):
            found = read(out / f"{name}-{model}" / "classification.json")
            print_row(f"`{name}`", f"`{model}`", published, f"{100 * found['accuracy']:.1f}" if found else "not run")


def plot_curves(out):
    from matplotlib.figure import Figure

    figure = Figure((7, 3.4), layout="constrained")
    axes = figure.subplots()
    for name in TRANSFORMER:
        if metrics := read(out / f"{name}-default" / "metrics.json"):
            history = metrics["history"]
            points = [(history["seconds"][epoch - 1] / 60, value) for epoch, value in history["validation"]]
            axes.plot(*zip(*points, strict=True), marker=".", label=name)
    axes.set(xlabel="Minutes of training", ylabel="Validation MRR", xlim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(out / "mrr-against-time.png", dpi=130)
