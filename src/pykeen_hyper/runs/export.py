"""Labelled vectors, and an HRS model's hierarchy, as files."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from pykeen.models import ERModel
from torch import Tensor

from ..files import replacing
from ..hrs.models import HRSModel
from ..scoring.forms import as_real
from ..transformer.model import HyTransformer
from .discover import entity_vectors
from .tables import as_text, write_frame

if TYPE_CHECKING:
    from .run import Run


@torch.no_grad()
def relation_vectors(model: Any) -> Tensor:
    """A vector for each relation, without the reciprocals. For HRS it is the cluster's plus the relation's own."""
    if isinstance(model, HyTransformer):
        return model.relation_norm(model.relations[::2])
    if isinstance(model, HRSModel):
        vectors = model.relations.own + model.relations.clusters[model.hierarchy.clusters]
    elif isinstance(model, ERModel) and model.relation_representations:
        vectors = torch.cat(
            [as_real(part()).reshape(model.num_relations, -1) for part in model.relation_representations], dim=1
        )
    else:
        vectors = torch.empty(model.num_relations, 0)
    return vectors[:: 1 + model.use_inverse_triples]


def hierarchy_table(run: "Run") -> pd.DataFrame:
    """A row for each sub-relation, or one for a relation that has none, with its training triples and one of them."""
    factory, hierarchy, stride = run.splits.training, run.model.hierarchy, 1 + run.model.use_inverse_triples
    hierarchy = type(hierarchy)(*(tensor.cpu() for tensor in hierarchy.buffers()))
    rows = hierarchy.annotate(factory.mapped_triples * torch.tensor([1, stride, 1]))
    facts = pd.DataFrame(
        {"relation": rows[:, 1] // stride, "option": rows[:, 4], "head": rows[:, 0], "tail": rows[:, 2]}
    )
    table = facts.groupby(["relation", "option"]).agg(
        triples=("head", "size"), head=("head", "first"), tail=("tail", "first")
    )
    relations = table.index.get_level_values("relation").to_numpy()
    options = table.index.get_level_values("option").to_numpy()
    first_options = hierarchy.options[::stride, 0].numpy()[relations]
    columns = {
        "cluster": (hierarchy.clusters[::stride].unique(return_inverse=True)[1] + 1).numpy()[relations],
        "relation": [factory.relation_id_to_label[i] for i in relations],
        "sub_relation": np.where(options > 0, options - first_options + 1, 0),
        "triples": table["triples"].to_numpy(),
        **{f"example_{side}": [factory.entity_id_to_label[i] for i in table[side]] for side in ("head", "tail")},
    }
    return pd.DataFrame(columns).sort_values("cluster", kind="stable", ignore_index=True)


def _write_vectors(stem: Path, labels: list[str], vectors: np.ndarray) -> list[Path]:
    paths = [stem.with_suffix(".npz"), stem.with_suffix(".tsv")]
    with replacing(paths[0], binary=True) as file:
        np.savez(file, labels=np.array(labels, dtype=str), vectors=vectors)
    with replacing(paths[1]) as file:
        file.write("\t".join(["label", *map(str, range(vectors.shape[1]))]) + "\n")
        numbers = "\t%.7g" * vectors.shape[1] + "\n"  # several times faster than a csv writer
        for label, vector in zip(map(as_text, labels), vectors, strict=True):
            quoted = '"' + label.replace('"', '""') + '"' if any(mark in label for mark in '"\t\r\n') else label
            file.write(quoted + numbers % tuple(vector.tolist()))
    return paths


def export(run: "Run", folder: Path) -> list[Path]:
    labels, paths = run.splits.training.relation_id_to_label, []
    for name, names, vectors in (
        ("entities", run.predictor.entity_labels.tolist(), entity_vectors(run.predictor.ranker)),
        ("relations", [labels.get(i, "") for i in range(run.model.num_real_relations)], relation_vectors(run.model)),
    ):
        paths += _write_vectors(folder / name, names, vectors.detach().cpu().numpy())
    if isinstance(run.model, HRSModel):
        paths.append(folder / "hierarchy.tsv")
        with replacing(paths[-1]) as file:
            write_frame(file, hierarchy_table(run))
    return paths
