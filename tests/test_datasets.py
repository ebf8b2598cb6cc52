"""The loaders, against a folder that stands in for the host."""

import hashlib
import json

import pytest
from helpers import rows_of
from pykeen.datasets import get_dataset

from pykeen_hyper import InputError
from pykeen_hyper.bridge import datasets


@pytest.fixture
def publish(tmp_path, monkeypatch):
    def publish_files(name, files, checked=None):
        sources = {}
        for split, (path, content) in files.items():
            (tmp_path / path).write_text(content)
            sources[split] = {"path": path, "sha256": hashlib.sha256((checked or content).encode()).hexdigest()}
        monkeypatch.setattr(datasets, "HOST", f"{tmp_path.as_uri()}/")
        monkeypatch.setattr(datasets, "sources", lambda: {name: sources})
        return {"cache_root": tmp_path / "cache"}

    return publish_files


FILES = {"train": ("a.txt", "a,r,b,k,x\na,r,b,k,x\n"), "valid": ("b.txt", "a,r,new\n"), "test": ("c.txt", "007,r,NA\n")}


def test_all_eight_have_checksums_and_resolve_by_name():
    from pykeen.datasets import dataset_resolver

    sources = datasets.sources()
    assert set(sources) == {"wd50k", "wd50k33", "wd50k66", "wd50k100", "jf17k", "wikipeople", "wn11", "fb13"}
    assert all(dataset_resolver.lookup(name).__name__.lower() == name for name in sources)
    assert len({file["sha256"] for files in sources.values() for file in files.values()}) == 23


def test_no_row_is_dropped_even_through_pykeens_cache(publish):
    options = publish("wd50k", FILES)
    for _ in range(2):
        dataset = get_dataset(dataset="wd50k", dataset_kwargs=options)
        assert rows_of(dataset.training) == [list("arbkx")] * 2
        assert rows_of(dataset.validation) + rows_of(dataset.testing) == [["a", "r", "new"], ["007", "r", "NA"]]


@pytest.mark.parametrize(("content", "message"), [(None, "Could not download"), ("a,r", "checksum differs")])
def test_a_failed_download_leaves_nothing(publish, tmp_path, content, message):
    options = publish("wd50k", FILES)
    (tmp_path / "a.txt").write_text(content) if content else (tmp_path / "a.txt").unlink()
    with pytest.raises(InputError, match=message):
        _ = datasets.WD50K(**options).training
    assert not list((tmp_path / "cache" / "wd50k").iterdir())


def test_a_changed_file_is_refused(publish, tmp_path):
    options = publish("wd50k", FILES)
    assert datasets.WD50K(**options).training.num_triples == 2
    (tmp_path / "cache" / "wd50k" / "test.txt").write_text("a,r,b\n")
    with pytest.raises(InputError, match="not the published file"):
        _ = datasets.WD50K(**options).training


def test_wikipeople_loses_its_literals(publish):
    facts = [
        {"P1_h": "Q1", "P1_t": "Q2", "P3": ["Q4", "+1#http://x"], "P2": ["Q3"]},
        {"P1_h": "Q1", "P1_t": "+1#http://x"},
    ]
    files = {split: (f"{split}.json", "\n".join(map(json.dumps, facts))) for split in FILES}
    dataset = datasets.WikiPeople(**publish("wikipeople", files, checked="Q1,P1,Q2,P2,Q3,P3,Q4"))
    assert rows_of(dataset.testing) == [["Q1", "P1", "Q2", "P3", "Q4", "P2", "Q3"]]


def test_false_rows_are_kept_apart(publish):
    marked = "a\tr\tc\t1\na\tr\td\t-1\n"
    dataset = datasets.WN11(
        **publish("wn11", {"train": ("a.tsv", "a\tr\tb\n"), "valid": ("b.tsv", marked), "test": ("c.tsv", marked)})
    )
    assert rows_of(dataset.testing) == [list("arc")]
    assert [rows_of(part) for part in dataset.false_statements] == [[list("ard")]] * 2


def test_jf17k_validates_on_a_tenth_of_train(publish):
    dataset = datasets.JF17K(
        **publish("jf17k", {"train": ("a.txt", "".join(f"a,r,{i}\n" for i in range(50))), "test": FILES["test"]})
    )
    assert dataset.validation.num_triples == 5
    assert sorted(int(row[2]) for part in (dataset.training, dataset.validation) for row in rows_of(part)) == list(
        range(50)
    )
