"""A curator's job on UMLS, a real graph of medical concepts: what it lacks, what looks wrong, and how it grows."""

import pandas as pd

import pykeen_hyper

pd.set_option("display.width", 200, "display.max_colwidth", 110, "display.max_columns", None)

run = pykeen_hyper.train("runs/curate", dataset="umls", epochs=10, overwrite=True)
print({name: round(run.metrics[name]["mrr"], 3) for name in ("test", "model_only", "baseline")})

# What does the graph lack, and why?
suggested = run.missing("treats", top=3)
print(suggested, suggested.attrs["assumes"], sep="\n")
print(run.explain(*suggested.loc[0, ["head", "relation", "tail"]])[["rule", "confidence", "support"]].head(3))
print(run.rules("treats", top=3))

# Which of its own facts are doubtful?
print(run.audit("treats", top=3))

# A new concept can be asked about at once, with no training.
grown = run.add(
    [["prion", "isa", "organism"], ["prion", "causes", "disease_or_syndrome"], ["virus", "interacts_with", "prion"]]
)
print(grown.predict("prion", "causes", None, hide_known=True, top=3))
print(grown.predict("prion", None, "neoplastic_process", top=2))
print(grown.predict(None, "causes", "cell_or_molecular_dysfunction", candidates=["prion", "virus", "plant"]))
print(grown.classify([["prion", "causes", "pathologic_function"], ["prion", "treats", "plant"]]))

print(pykeen_hyper.compare({"before": run, "after": grown}).round(3))
pykeen_hyper.save(grown, "runs/curate-grown", overwrite=True)
print(grown.report("runs/curate-grown/report.html"))
