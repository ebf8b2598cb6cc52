"""Each reader beside PyKEEN's `from_path` on the same main triples, on synthetic files."""

import json
import tempfile
import time
from pathlib import Path

from common import apart, peak_gigabytes, run_groups
from pykeen.triples import TriplesFactory

from pykeen_hyper import StatementFactory
from pykeen_hyper.graph.synthetic import power_law


def snak(key, value):
    return {"snaktype": "value", "property": key, "datavalue": {"type": "wikibase-entityid", "value": {"id": value}}}


def wikidata_line(h, r, t, pairs):
    claim = {"mainsnak": snak(r, t), "rank": "normal", "qualifiers": {key: [snak(key, value)] for key, value in pairs}}
    return json.dumps({"id": h, "claims": {r: [claim]}})


def turtle_line(h, r, t, pairs):
    annotation = " ; ".join(f":{key} :{value}" for key, value in pairs)
    return f":{h} :{r} :{t} {annotation and f'{{| {annotation} |}}'} ."


#: File name -> first line, and the line for a statement
FILES = {
    "triples.tsv": ("", lambda h, r, t, _: f"{h}\t{r}\t{t}"),
    "rows.csv": ("", lambda h, r, t, pairs: ",".join([h, r, t, *(x for pair in pairs for x in pair)])),
    "table.csv": ("head,relation,tail,since\n", lambda h, r, t, pairs: f"{h},{r},{t},{pairs[0][1] if pairs else ''}"),
    "quoted.csv": ('"head","relation","tail"\n', lambda h, r, t, _: f'"{h}","{r}","{t}"'),
    "native.jsonl": ("", lambda h, r, t, pairs: json.dumps({"head": h, "relation": r, "tail": t, "qualifiers": pairs})),
    "wikipeople.json": ("", lambda h, r, t, pairs: json.dumps({f"{r}_h": h, f"{r}_t": t} | {k: [v] for k, v in pairs})),
    "wikidata.json": ("", wikidata_line),
    "triples.nt": ("", lambda h, r, t, _: f"<x:{h}> <x:{r}> <x:{t}> ."),
    "annotated.ttl": ("PREFIX : <x:>\n", turtle_line),
}


def write(path, count):
    first, line = FILES[path.name]
    labels = ({f"{kind}{i}": i for i in range(size)} for kind, size in (("Q", count // 10), ("P", 500)))
    with path.open("w") as file:
        file.write(first)
        file.writelines(
            line(*statement) + "\n"
            for statement in StatementFactory(power_law(count // 10, count, qualified=0.15), *labels).labelled()
        )


def read(kind, path):
    start = time.process_time()
    kind.from_path(path)
    return time.process_time() - start, peak_gigabytes()


def size(count, names):
    def rows(_):
        with tempfile.TemporaryDirectory() as folder:
            for name in names:
                path = Path(folder, name)
                apart(write, path, count)
                if name == "triples.tsv":
                    theirs, peak = apart(read, TriplesFactory, path)
                    yield f"{count:,}", f"{name}, by PyKEEN", f"{theirs:.1f}", "1x", f"{peak:.1f}"
                ours, peak = apart(read, StatementFactory, path)
                yield f"{count:,}", name, f"{ours:.1f}", f"{theirs / ours:.2g}x", f"{peak:.1f}"
                path.unlink()

    return rows


if __name__ == "__main__":
    groups = {"small": size(500_000, FILES), "large": size(5_000_000, ["triples.tsv", "rows.csv", "table.csv"])}
    run_groups(__doc__, ("statements", "file", "CPU seconds", "against PyKEEN", "peak GB"), groups)
