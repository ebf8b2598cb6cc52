"""Train on a table whose extra columns are qualifiers, then ask questions and write a report."""

import sys
from pathlib import Path

import pandas as pd

import pykeen_hyper
from pykeen_hyper.graph.synthetic import campus_rows

out = Path(sys.argv[1] if len(sys.argv) > 1 else "runs/own-file")
out.mkdir(parents=True, exist_ok=True)

# A synthetic stand-in for your export: subject, predicate, object, degree, major, role
records = [
    {"subject": row[0], "predicate": row[1], "object": row[2], **dict(zip(row[3::2], row[4::2], strict=True))}
    for row in campus_rows(150)
]
pd.DataFrame(records).to_csv(out / "facts.csv", index=False)

pykeen_hyper.train(out, training=out / "facts.csv", epochs=20, overwrite=True)

run = pykeen_hyper.load(out)
print(run.predict("person 1", "educated at", None, qualifiers=[("degree", "PhD"), ("major", "law")], top=3))
print(run.classify([["person 1", "born in", "city 2"]]))
print(run.report(out / "report.html"))
