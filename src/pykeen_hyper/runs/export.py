"""Labelled vectors, and an HRS model's hierarchy, as files."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from pykeen.models import ERModel
from torch import Tensor

from ..bridge.factory import StatementFactory
from ..bridge.hrs import HRSModel
from ..bridge.transformer import HyTransformer
from ..files import replacing
from ..models.forms import as_real
from .tables import as_text, write_frame
from .vectors import entity_vectors

if TYPE_CHECKING:
    from .run import Run


@torch.no_grad()
def relation_vectors(model: Any) -> Tensor:
    """A vector for each relation, without the reciprocals. For HRS it is the cluster's plus the relation's own."""
    if isinstance(model, HyTransformer):
        return model.network.encoder.relation_vectors(2 * torch.arange(model.num_real_relations, device=model.device))
    if isinstance(model, HRSModel):
        vectors = (
            model.relations.own + model.relations.cluster_paces * model.relations.clusters[model.hierarchy.clusters]
        )
    elif isinstance(model, ERModel) and model.relation_representations:
        vectors = torch.cat(
            [as_real(part()).reshape(model.num_relations, -1) for part in model.relation_representations], dim=1
        )
    else:
        vectors = torch.empty(model.num_relations, 0)
    return vectors[:: 1 + model.use_inverse_triples]


def hierarchy_table(model: HRSModel, factory: StatementFactory) -> pd.DataFrame:
    """A row for each sub-relation, or one for a relation that has none, with its training triples and one of them."""
    hierarchy, stride = model.hierarchy, 1 + model.use_inverse_triples
    heads, relations, tails = factory.mapped_triples.unbind(1)
    options = model.options_of(torch.stack([heads, relations * stride, tails], dim=1))
    facts = pd.DataFrame({"relation": relations, "option": options, "head": heads, "tail": tails})
    table = facts.groupby(["relation", "option"]).agg(
        triples=("head", "size"), head=("head", "first"), tail=("tail", "first")
    )
    ids, numbers = (table.index.get_level_values(level).to_numpy() for level in ("relation", "option"))
    is_split = hierarchy.options[::stride, 0].cpu().numpy()[ids] > 0
    columns = {
        "cluster": (hierarchy.clusters[::stride].unique(return_inverse=True)[1] + 1).cpu().numpy()[ids],
        "relation": [factory.relation_id_to_label[i] for i in ids],
        "sub_relation": (numbers + 1) * is_split,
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
        ("entities", run.predictor.vocabulary.entity_labels.tolist(), entity_vectors(run.predictor.model_scores)),
        ("relations", [labels.get(i, "") for i in range(run.model.num_real_relations)], relation_vectors(run.model)),
    ):
        paths += _write_vectors(folder / name, names, vectors.detach().cpu().numpy())
    if isinstance(run.model, HRSModel):
        paths.append(folder / "hierarchy.tsv")
        with replacing(paths[-1]) as file:
            write_frame(file, run.hierarchy())
    return paths
