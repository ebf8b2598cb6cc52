"""The run folder: weights in safetensors, and everything else in JSON or text."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from itertools import accumulate, pairwise
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import safetensors.torch
import torch
from pyarrow import csv
from pykeen.pipeline import PipelineResult
from torch import Tensor

from ..bridge.factory import StatementFactory
from ..bridge.splits import Splits
from ..engine.protocol import Protocol
from ..errors import InputError
from ..evidence.evidence import Evidence
from ..graph.statements import Statements, offsets_of
from ..ops import processes
from ..ops.devices import choose_device
from ..settings import release
from .layout import CHECKPOINT, FILES, MANIFEST, is_finished, require_room
from .rebuild import build_model, describe_model, weights_of
from .run import Run
from .storage import checksum, read_together, transaction

FORMAT_VERSION = 2
_WEIGHTS, _EVIDENCE = "weights.safetensors", "evidence."
_COLUMNS = {"facts.tsv": ["head", "relation", "tail"], "qualifiers.tsv": ["fact", "key", "value"]}
#: The manifest cannot hold its own checksum, and users may add to the metrics.
_CHECKED = [name for name in FILES if name not in (MANIFEST, "metrics.json")]


def save(result: PipelineResult | Run, folder: str | PathLike[str], *, overwrite: bool = False) -> Run:
    """Write a run folder, which works on any machine and without the data.

    Args:
        result: What `pykeen_hyper.pipeline` or PyKEEN's pipeline returned, or a `Run`.
        folder: It is created if need be. Other files in it stay.
        overwrite: Whether a run that is already there may be replaced.
    """
    folder = Path(folder)
    run = result if isinstance(result, Run) else Run.from_result(result)
    if processes.rank() > 0:
        return run
    factory, parts = run.splits.training, run.splits.named()
    inputs = [part.metadata.get("path") for part in parts.values()]
    require_room(folder, overwrite=overwrite, inputs=inputs)
    manifest = {
        "format_version": FORMAT_VERSION,
        "written_by": release(),
        "model": run.model and describe_model(run.model, run.settings),
        "added": run.added,
        "mirrors": run.splits.mirrors.tolist(),
        "protocol": asdict(run.protocol),
        "splits": {name: part.num_triples for name, part in parts.items()},
        "settings": run.settings,
    }
    with transaction(folder) as stage:
        require_room(folder, overwrite=overwrite)  # again, now that no other run can arrive
        evidence = {_EVIDENCE + name: value for name, value in (run.evidence.tensors() if run.evidence else {}).items()}
        safetensors.torch.save_file((weights_of(run.model) if run.model else {}) | evidence, stage / _WEIGHTS)
        _write_json(
            stage / "vocabulary.json",
            {"entities": factory.entity_to_id, "relations": factory.relation_to_id, "names": run.names},
            indent=0,
        )
        _write_facts(stage, Statements.cat([part.statements for part in parts.values()]))
        _write_json(stage / "metrics.json", run.metrics)
        _write_json(stage / MANIFEST, manifest | {"sha256": {name: checksum(stage / name) for name in _CHECKED}})
    return run


def _write_json(path: Path, value: Any, indent: int = 2) -> None:
    path.write_text(
        json.dumps(value, indent=indent, ensure_ascii=False, default=int) + "\n", encoding="utf-8", newline="\n"
    )


def _write_facts(folder: Path, facts: Statements) -> None:
    tables = ([*facts.triples.T], [facts.owners, *facts.qualifiers.T])
    for (name, columns), table in zip(_COLUMNS.items(), tables, strict=True):
        with (folder / name).open("wb") as file:
            file.write("\t".join(columns).encode() + b"\n")  # pyarrow would quote the names
            options = csv.WriteOptions(include_header=False, delimiter="\t")
            csv.write_csv(pa.table([ids.numpy() for ids in table], columns), file, options)


def load(folder: str | PathLike[str], *, device: str | torch.device | None = None) -> Run:
    """Open a run folder. Nothing in it is executed.

    Args:
        folder: What `save` or `train` wrote.
        device: Where the model goes; by default a GPU if there is one.
    """
    folder, target = Path(folder), choose_device(device)
    if not is_finished(folder):
        if (folder / CHECKPOINT.parent).exists():
            raise InputError(f"The run in {folder} has not finished. Repeat its train command with --resume.")
        raise InputError(f"{folder} is not a run folder: it has no {MANIFEST}.")
    try:
        files = read_together(folder, FILES)
        manifest = _json(files, MANIFEST)
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{folder} has format version {manifest['format_version']}, and this pykeen-hyper reads up to "
                f"{FORMAT_VERSION}. Upgrade to open this newer run."
            )
        if missing := [name for name in FILES if name not in files]:
            raise ValueError(f"{missing[0]} is missing")
        for name in _CHECKED:
            if name != _WEIGHTS:
                _verify(files, name, manifest)
        with ThreadPoolExecutor(1) as pool:  # the weights are most of the bytes, and hashing leaves Python free
            hashing = pool.submit(_verify, files, _WEIGHTS, manifest)
            vocabulary, added = _json(files, "vocabulary.json"), manifest.get("added", 0)
            splits = _read_splits(files, manifest, vocabulary)
            hashing.result()
        weights = safetensors.torch.load(files.pop(_WEIGHTS))
        learned = {
            name.removeprefix(_EVIDENCE): weights.pop(name) for name in list(weights) if name.startswith(_EVIDENCE)
        }
        model = manifest["model"] and build_model(manifest["model"], splits.training, added, weights)
        rest = (Protocol(**manifest["protocol"]), manifest["settings"], _json(files, "metrics.json"))
        evidence = Evidence.from_tensors(learned) if learned else None
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, RuntimeError) as error:
        cause = f"{MANIFEST} lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"The run in {folder} is damaged: {cause}.") from error
    return Run(model and model.to(target), splits, *rest, evidence, added, vocabulary.get("names", {}))


def _verify(files: dict[str, bytes], name: str, manifest: dict[str, Any]) -> None:
    if hashlib.sha256(files[name]).hexdigest() != manifest["sha256"][name]:
        raise ValueError(f"{name} is not as it was written")


def _json(files: dict[str, bytes], name: str) -> Any:
    try:
        return json.loads(files[name])
    except ValueError as error:
        raise ValueError(f"{name} is not JSON ({error})") from error


def _read_ids(content: bytes, columns: list[str]) -> Tensor:
    types = csv.ConvertOptions(column_types=dict.fromkeys(columns, "int64"), null_values=[])
    tabs = csv.ParseOptions(delimiter="\t")
    table = csv.read_csv(pa.BufferReader(content), parse_options=tabs, convert_options=types)
    return torch.from_numpy(np.stack([table[name].to_numpy() for name in columns], axis=1))


def _read_splits(files: dict[str, bytes], manifest: dict[str, Any], vocabulary: dict[str, Any]) -> Splits:
    triples, qualifiers = (_read_ids(files.pop(name), columns) for name, columns in _COLUMNS.items())
    facts = Statements(triples, offsets_of(qualifiers[:, 0].bincount(minlength=len(triples))), qualifiers[:, 1:])
    inverse = bool(manifest["model"] and manifest["model"]["inverse_triples"])
    whole, sizes = StatementFactory(facts, vocabulary["entities"], vocabulary["relations"]), manifest["splits"]
    if sum(sizes.values()) != len(facts):
        raise ValueError(f"the splits do not add up to the {len(facts):,} facts")
    parts = {
        name: whole.with_statements(facts.take(slice(*rows)), inverse=name == "training" and inverse)
        for name, rows in zip(sizes, pairwise(accumulate(sizes.values(), initial=0)), strict=True)
    }
    return Splits(**parts, mirrors=torch.tensor(manifest.get("mirrors", []), dtype=torch.long).view(-1, 3))
