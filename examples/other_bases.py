"""Put the hierarchy on ComplEx and RotatE, from PyKEEN's own pipeline and with no import of this package."""

from pykeen.pipeline import pipeline

for base in ("complex", "rotate"):
    result = pipeline(
        dataset="umls",
        dataset_kwargs={"create_inverse_triples": True},
        model="HRSModel",
        model_kwargs={"base": base, "embedding_dim": 32, "split_threshold": 100, "unit_length": False},
        loss="crossentropy",
        optimizer_kwargs={"lr": 0.03},
        training_loop="hyper",
        evaluator="hyper",
        epochs=10,
        random_seed=0,
    )
    print(f"{base}: MRR {result.get_metric('mrr'):.3f}")
