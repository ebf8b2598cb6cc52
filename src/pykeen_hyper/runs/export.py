"""Labelled vectors, and an HRS model's hierarchy, as files."""

import filecmp
import json
import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np
import pandas as pd
import torch
from pykeen.models import ERModel
from torch import Tensor

from ..bridge.hrs import HRSModel
from ..bridge.transformer import HyTransformer
from ..errors import InputError
from ..files import require_absent, writing
from ..models.forms import as_real
from .layout import require_outside_runs
from .predictor import Predictor
from .tables import cell, write_frame
from .vectors import entity_vectors

logger = logging.getLogger(__name__)

#: An array of padded labels that is larger could hardly be loaded.
_PADDED_BYTES = 4 * 2**30
_HIERARCHY = "hierarchy.tsv"
_HIERARCHY_ROWS = re.compile(
    rb"cluster\trelation\tsub_relation\ttriples\texample_head\texample_tail\n(\d+\t[^\t\n]*(\t\d+){2}(\t[^\t\n]*){2}\n)*"
)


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


def hierarchy_table(predictor: Predictor) -> pd.DataFrame:
    """A row for each sub-relation, or one for a relation that has none, with its training triples and one of them."""
    model, factory = predictor.model, predictor.run.splits.training
    if not isinstance(model, HRSModel):
        raise InputError(f"{type(model).__name__} has no hierarchy.")
    hierarchy, stride = model.hierarchy, 1 + model.use_inverse_triples
    heads, relations, tails = predictor.model_graph.statements.triples.unbind(1)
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


def _write_npz(path: Path, labels: list[str], vectors: np.ndarray) -> None:
    """NumPy pads each label to the longest, so `labels` is compressed in pieces. `labels_json` has no padding."""
    dtype = np.dtype((str, max([1, *map(len, labels)])))
    with path.open("wb") as plain:
        np.savez(plain, vectors=vectors, labels_json=np.bytes_(json.dumps(labels)))
    if len(labels) * dtype.itemsize > _PADDED_BYTES:
        logger.warning(
            "%s has its labels only as labels_json, since one has %s characters.", path.name, dtype.itemsize // 4
        )
        return
    with ZipFile(path, "a", ZIP_DEFLATED) as archive, archive.open("labels.npy", "w", force_zip64=True) as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": dtype.str, "fortran_order": False, "shape": (len(labels),)}
        )
        step = 1 + 2**22 // dtype.itemsize
        for start in range(0, len(labels), step):
            file.write(np.array(labels[start : start + step], dtype).tobytes())


def _tsv_lines(labels: Iterable[str], vectors: np.ndarray) -> Iterator[bytes]:
    yield "\t".join(["label", *map(str, range(vectors.shape[1]))]).encode() + b"\n"
    numbers = b"\t%.7g" * vectors.shape[1] + b"\n"  # several times faster than a csv writer
    for label, vector in zip(labels, vectors, strict=True):
        yield cell(label).encode() + numbers % tuple(vector.tolist())


def _is_exported(path: Path) -> bool:
    """Whether an export wrote the file. An NPZ file and its TSV file vouch for each other, by holding the same."""
    try:
        if path.name == _HIERARCHY:
            return bool(_HIERARCHY_ROWS.fullmatch(path.read_bytes()))
        with np.load(path.with_suffix(".npz")) as stored:
            if "labels_json" in stored and path.suffix == ".npz":
                return True
            labels = json.loads(stored["labels_json"].item()) if "labels_json" in stored else stored["labels"].tolist()
            with path.with_suffix(".tsv").open("rb") as file:
                return all(old == new for old, new in zip(file, _tsv_lines(labels, stored["vectors"]), strict=True))
    except (OSError, ValueError, LookupError, TypeError, EOFError, BadZipFile):
        return False


def export(predictor: Predictor, folder: Path, *, overwrite: bool) -> list[Path]:
    """Write all the files, or none."""
    model, words = predictor.model, predictor.vocabulary
    tables = {
        "entities": (words.entity_labels[: model.num_entities].tolist(), entity_vectors(predictor.model_scores)),
        "relations": (words.relation_labels[: model.num_real_relations].tolist(), relation_vectors(model)),
    }
    names = [f"{table}.{kind}" for table in tables for kind in ("npz", "tsv")]
    names += [_HIERARCHY] * isinstance(model, HRSModel)
    with ExitStack() as stack:
        new = {name: stack.enter_context(writing(folder / name)) for name in names}
        for table, (labels, tensor) in tables.items():
            vectors = tensor.detach().cpu().numpy()
            _write_npz(new[f"{table}.npz"], labels, vectors)
            with new[f"{table}.tsv"].open("wb") as file:
                file.writelines(_tsv_lines(labels, vectors))
        if _HIERARCHY in new:
            with new[_HIERARCHY].open("w", encoding="utf-8", newline="") as text:
                write_frame(text, hierarchy_table(predictor))
        for name in names:
            require_outside_runs(old := folder / name)
            if old.exists() and not overwrite:
                require_absent(old, overwrite=filecmp.cmp(old, new[name], shallow=False) or _is_exported(old))
    return [folder / name for name in names]
