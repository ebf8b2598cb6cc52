"""Find the facts that UMLS most likely lacks, and see which relations the model groups together."""

import pykeen_hyper

run = pykeen_hyper.Run.from_result(pykeen_hyper.pipeline(dataset="umls", epochs=10))
print(run.missing("treats", top=5).to_string())
print(run.neighbours("virus", top=3))
print(run.hierarchy().groupby("cluster")["relation"].unique())
