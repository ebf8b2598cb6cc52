"""The run folder: weights in safetensors, and everything else in JSON or text."""

import json
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import safetensors.torch
import torch
from pykeen.pipeline import PipelineResult

from ..bridge.factory import StatementFactory
from ..bridge.splits import Splits
from ..engine.protocol import Protocol
from ..errors import InputError
from ..graph.statements import Statements, offsets_of
from ..ops import processes
from ..ops.devices import choose_device
from ..settings import release
from .rebuild import build_model, describe_model, weights_of
from .run import Run
from .storage import checksum, locate, transaction

FORMAT_VERSION = 1
CHECKPOINT = "checkpoint"
_MANIFEST = "run.json"
_FILES = ("weights.safetensors", "vocabulary.json", "facts.tsv", "qualifiers.tsv", "metrics.json")


def is_finished(folder: Path) -> bool:
    return locate(folder, _MANIFEST).exists()


def is_from_this_release(folder: Path) -> bool:
    return _read_json(folder, _MANIFEST).get("written_by") == release()


def require_room(folder: Path, *, overwrite: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. A run needs a folder.")
    taken = [name for name in (_MANIFEST, *_FILES) if locate(folder, name).exists()]
    if taken and not overwrite:
        what = "holds a finished run" if is_finished(folder) else f"has a file {taken[0]}, which the run would replace"
        raise InputError(f"{folder} {what}. Choose another folder, or pass --overwrite (overwrite=True).")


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
    require_room(folder, overwrite=overwrite)
    factory, parts = run.splits.training, run.splits.named()
    manifest = {
        "format_version": FORMAT_VERSION,
        "written_by": release(),
        "model": describe_model(run.model, run.settings),
        "protocol": asdict(run.protocol),
        "splits": {name: part.num_triples for name, part in parts.items()},
        "settings": run.settings,
    }
    with transaction(folder) as stage:
        safetensors.torch.save_file(weights_of(run.model), stage / "weights.safetensors")
        _write_json(
            stage / "vocabulary.json", {"entities": factory.entity_to_id, "relations": factory.relation_to_id}, indent=0
        )
        _write_facts(stage, Statements.cat([part.statements for part in parts.values()]))
        _write_json(stage / "metrics.json", run.metrics)
        # safetensors writes for the owner alone, whatever the umask says.
        (stage / "weights.safetensors").chmod((stage / "metrics.json").stat().st_mode)
        _write_json(
            stage / _MANIFEST,
            manifest | {"sha256": {name: checksum(stage / name) for name in _FILES if name != "metrics.json"}},
        )
    return run


def _write_json(path: Path, value: Any, indent: int = 2) -> None:
    path.write_text(
        json.dumps(value, indent=indent, ensure_ascii=False, default=int) + "\n", encoding="utf-8", newline="\n"
    )


def _write_facts(folder: Path, facts: Statements) -> None:
    tables = {
        "facts.tsv": pd.DataFrame(facts.triples.numpy(), columns=["head", "relation", "tail"]),
        "qualifiers.tsv": pd.DataFrame(
            torch.column_stack([facts.owners, facts.qualifiers]).numpy(), columns=["fact", "key", "value"]
        ),
    }
    for name, table in tables.items():
        table.to_csv(folder / name, sep="\t", index=False, lineterminator="\n")


def load(folder: str | PathLike[str], *, device: str | torch.device | None = None) -> Run:
    """Open a run folder. Nothing in it is executed.

    Args:
        folder: What `save` or `train` wrote.
        device: Where the model goes; by default a GPU if there is one.
    """
    folder, target = Path(folder), choose_device(device)
    if not is_finished(folder):
        if (folder / CHECKPOINT).exists():
            raise InputError(f"The run in {folder} has not finished. Repeat its train command with --resume.")
        raise InputError(f"{folder} is not a run folder: it has no {_MANIFEST}.")
    try:
        manifest = _read_json(folder, _MANIFEST)
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{folder} has format version {manifest['format_version']}, and this pykeen-hyper reads up to "
                f"{FORMAT_VERSION}. Upgrade to open this newer run."
            )
        for name in _FILES[:-1]:
            if checksum(locate(folder, name)) != manifest["sha256"][name]:
                raise ValueError(f"{name} is not as it was written")
        splits = _read_splits(folder, manifest)
        model = build_model(
            manifest["model"], splits.training, safetensors.torch.load_file(locate(folder, "weights.safetensors"))
        )
        rest = (Protocol(**manifest["protocol"]), manifest["settings"], _read_json(folder, "metrics.json"))
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, RuntimeError) as error:
        cause = f"{_MANIFEST} lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"The run in {folder} is damaged: {cause}.") from error
    return Run(model.to(target), splits, *rest)


def _read_json(folder: Path, name: str) -> Any:
    try:
        return json.loads(locate(folder, name).read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{name} is not JSON ({error})") from error


def _read_splits(folder: Path, manifest: dict[str, Any]) -> Splits:
    triples, qualifiers = (
        torch.from_numpy(pd.read_csv(locate(folder, name), sep="\t", dtype="int64").to_numpy().copy())
        for name in ("facts.tsv", "qualifiers.tsv")
    )
    facts = Statements(triples, offsets_of(qualifiers[:, 0].bincount(minlength=len(triples))), qualifiers[:, 1:])
    vocabulary = _read_json(folder, "vocabulary.json")
    whole, sizes = StatementFactory(facts, vocabulary["entities"], vocabulary["relations"]), manifest["splits"]
    parts = {
        name: whole.with_statements(
            facts.take(rows), inverse=name == "training" and manifest["model"]["inverse_triples"]
        )
        for name, rows in zip(sizes, torch.arange(len(facts)).split(list(sizes.values())), strict=True)
    }
    return Splits(**parts)
