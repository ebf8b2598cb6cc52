import pytest
import torch
from helpers import as_splits, build, first_batch, rows_of, scorer_of, scores_of
from torch import nn
from torch.nn import functional

from pykeen_hyper import HyTransformer, InputError, StatementFactory
from pykeen_hyper.engine.objectives import OneToN, SharedCandidates
from pykeen_hyper.graph.queries import HEAD, TAIL, Examples, Queries
from pykeen_hyper.recipes.experiment import Experiment
from pykeen_hyper.recipes.incidental import incidental_share


def as_torchs_layer(layer):
    twin = nn.TransformerEncoderLayer(16, 2, 24, batch_first=True).eval()
    twin.self_attn.in_proj_weight.data = torch.cat([layer.query.weight, layer.key_value.weight])
    twin.self_attn.in_proj_bias.data = torch.cat([layer.query.bias, layer.key_value.bias])
    for theirs, ours in zip(
        (twin.self_attn.out_proj, twin.linear1, twin.linear2, twin.norm1, twin.norm2),
        (layer.projection, layer.expand, layer.contract, layer.first_norm, layer.second_norm),
        strict=True,
    ):
        theirs.load_state_dict(ours.state_dict())
    return twin


@pytest.mark.parametrize("ablation", [{}, {"entity_norm": False}, {"relation_norm": False}])
@pytest.mark.parametrize(
    ("number", "entities", "relations", "masked"),
    [
        (0, "c ? d e", [1, 2, 4], 2),
        (1, "a ? d e", [0, 2, 4], 2),
        (3, "a c d ?", [0, 2, 4], 6),
        (4, "c a ? e", [1, 2, 4], 4),
    ],
)
@torch.no_grad()
def test_scores_are_the_papers_equations(ablation, number, entities, relations, masked, either_path):
    factory = StatementFactory.from_labeled_triples([["a", "r", "c", "s", "d", "t", "e"]])
    model = build("HyTransformer", factory, **ablation)
    scores = scores_of(model)(Examples.every(factory.statements, qualifier_copies=2).queries)
    model = model.network.encoder
    table = torch.cat([model.entities, model.mask])
    table = model.entity_norm(table) if ablation.get("entity_norm", True) else table
    tokens = torch.empty(7, 16)
    tokens[::2] = table[[factory.entity_to_id.get(label, -1) for label in entities.split()]]
    tokens[1::2] = (model.relation_norm or nn.Identity())(model.relations[relations])
    x = (tokens + model.roles[[0, 1, 2, 3, 4, 3, 4]])[None]
    for layer in model.layers:
        x = as_torchs_layer(layer)(x)
    expected = functional.linear(x[0, masked], model.output.weight, model.output.bias) @ table[:-1].T
    torch.testing.assert_close(scores[number], expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", ["HyTransformer", "HyTransformer-links"])
def test_qualifiers_matter_but_their_order_does_not(name, statements):
    factory = statements[0]
    row = next(row for row in rows_of(factory) if len(row) == 7)
    vocabulary = {"entity_to_id": factory.entity_to_id, "relation_to_id": factory.relation_to_id}
    asked = StatementFactory.from_labeled_triples(
        [row, row[:3] + row[5:] + row[3:5], row[:5]], merge_duplicates=False, **vocabulary
    )
    first, swapped, shorter = scores_of(build(name, factory))(Queries.of(asked.statements, torch.full((3,), TAIL)))
    torch.testing.assert_close(first, swapped, rtol=1e-4, atol=1e-4)
    assert (first - shorter).abs().max() > 0.01


def test_the_auxiliary_task_can_be_switched(statements):
    copies = [
        HyTransformer(triples_factory=statements[0], random_seed=0, **options).qualifier_copies
        for options in ({}, {"reciprocal_qualifiers": False}, {"auxiliary_task": False})
    ]
    assert copies == [2, 1, 0]


def test_the_papers_loss_is_dense_binary_cross_entropy(monkeypatch, either_path):
    factory = StatementFactory.from_labeled_triples([["a", "r", "b"], ["a", "r", "c"], ["a", "r", "d", "k", "b"]])
    scorer = scorer_of(build("HyTransformer", factory, loss="bcewithlogits"))
    monkeypatch.setattr(OneToN, "_TILE", 3)
    objective = OneToN(scorer, Examples.every(factory.statements, qualifier_copies=2), smoothing=0.1)
    # Three head queries, two tail queries since two statements share one, and the qualifier in both readings
    labels = torch.tensor([[1, 0, 0, 0]] * 3 + [[0, 1, 1, 0], [0, 0, 0, 1]] + [[0, 1, 0, 0]] * 2)
    scores = scorer.scores(objective.examples.queries, torch.arange(4))
    expected = functional.binary_cross_entropy_with_logits(scores, 0.9 * labels + 1 / 4)
    torch.testing.assert_close(objective.loss(first_batch(objective, 7)), expected)


@pytest.mark.parametrize("name", ["HyTransformer", "HyTransformer-links"])
def test_the_softmax_over_all_entities_is_cross_entropy(name, statements, either_path):
    model = build(name, statements[0], loss="crossentropy")
    scorer, queries = scorer_of(model), Examples.every(statements[2].statements, qualifier_copies=1)
    objective = SharedCandidates(scorer, queries, smoothing=0.2, sample=None)
    ours = objective.loss(first_batch(objective, len(queries)))
    theirs = functional.cross_entropy(
        scorer.scores(queries.queries, torch.arange(model.num_entities)), queries.answers, label_smoothing=0.2
    )
    torch.testing.assert_close(ours, theirs)
    grads = [torch.autograd.grad(loss, list(model.parameters())) for loss in (ours, theirs)]
    torch.testing.assert_close(*grads, rtol=1e-3, atol=1e-4)


def test_sampled_candidates_stand_for_each_entity_once(statements, either_path):
    model, queries = build("HyTransformer", statements[0]), Examples.every(statements[2].statements)[:6]
    objective, totals = SharedCandidates(scorer_of(model), queries, 0, sample=30), torch.zeros(model.num_entities)
    for _ in range(1000):
        ids, shares, columns = objective._candidates(queries.queries.subjects, queries.answers)
        assert len(ids.unique()) == 42 and ids[columns].equal(queries.answers)
        totals[ids] += shares * model.num_entities / 1000
    assert totals.sum() == pytest.approx(model.num_entities, rel=1e-3)
    assert (totals - 1).abs().max() < 0.25


def test_links_never_come_from_the_main_triple_being_learned(either_path):
    factory = StatementFactory.from_labeled_triples([list("arb"), list("asc"), list("crdke"), list("crdkf")])
    model = build("HyTransformer-links", factory)

    def linked(slot, barred=None):
        queries = Queries.of(factory.statements, torch.full((4,), slot), barred=barred)[:3]
        owners, entities, amounts, _ = scorer_of(model).prepare(queries, torch.arange(6))[0].bonuses
        return ["".join("abcdef"[i] for i in sorted(entities[(owners == query) & (amounts > 0)])) for query in range(3)]

    assert linked(TAIL) == ["bc", "bc", "acdef"]
    assert linked(TAIL, torch.full((4,), -1)) == ["bc", "bc", "acdef"]
    assert linked(TAIL, torch.arange(4)) == ["c", "b", "a"]
    assert linked(HEAD, torch.arange(4)) == ["", "def", ""]


def test_with_repeats_links_come_from_any_other_statement(either_path):
    factory = StatementFactory.from_labeled_triples([list("arb"), list("crdke"), list("crdkf")])
    scorer = scorer_of(build("HyTransformer-repeats", factory).train())
    encoded, _ = scorer.prepare(scorer.examples()[3:6].queries, torch.arange(6))
    owners, entities, amounts, _ = encoded.bonuses
    linked = ["".join(sorted("abcdef"[i] for i in entities[(owners == query) & (amounts > 0)])) for query in range(3)]
    assert linked == ["", "df", "de"]


def test_the_default_expects_repeats_where_validation_has_them(statements):
    def expects(validation):
        recipe = Experiment(training=statements[0], validation=validation, testing=statements[2]).recipe
        return "repeats" in recipe.model.options

    assert expects(statements[0].take(range(20))) and not expects(statements[1])


def test_attention_to_neighbours_never_reads_the_answer_in_training(either_path):
    factory = StatementFactory.from_labeled_triples([list("arb"), list("asc"), list("drb")])
    model = build("HyTransformer-links", factory, rare_dropout=None)
    scorer = scorer_of(model)

    def read(query):
        score = scorer.scores(query, torch.tensor([0])).sum()
        (grad,) = torch.autograd.grad(score, model.network.encoder.entities)
        return "".join(label for label, row in zip("abcd", grad, strict=True) if row.any())

    assert read(Queries.of(factory.statements, torch.full((3,), TAIL))[:1]) == "abc"
    assert read(scorer.examples()[3:4].queries) == "ac"


def test_attention_to_neighbours_goes_with_the_links(statements):
    with pytest.raises(InputError, match="need link_limit"):
        build("HyTransformer", statements[0], neighbourhood_dim=8)
    without = Experiment(**as_splits(statements), model_kwargs={"link_limit": None})
    assert "neighbourhood_dim" not in without.recipe.model.options


def test_rare_entities_are_hidden_in_training_and_unseen_ones_always():
    factory = StatementFactory.from_labeled_triples([list("arb"), list("asb"), list("atb"), list("crb"), list("drb")])
    model = build("HyTransformer", factory.take(torch.arange(4)), rare_dropout=1)

    def hidden(training):
        ids = torch.arange(4).repeat(4000)
        shown = model.network.input_dropout(torch.ones(len(ids), 2), ids, model.training_graph, training=training)
        return (1 - shown.view(-1, 4, 2).mean((0, 2))).tolist()

    assert hidden(False) == [0, 0, 0, 1]
    assert hidden(True) == pytest.approx([1 / 4, 1 / 5, 1 / 2, 1], abs=0.03)


def test_qualifier_dropout_thins_queries_but_keeps_what_they_ask():
    factory = StatementFactory.from_labeled_triples([list("arbkclde")[:7]])
    scorer = scorer_of(build("HyTransformer", factory, qualifier_dropout=0.4))
    objective = SharedCandidates(scorer, scorer.examples(), 0, None)
    tails, values = objective.batches([torch.full((4000,), 1), torch.full((4000,), 3)])
    shares = tails.queries.statements.counts.bincount() / 4000
    assert shares.tolist() == pytest.approx([0.25, 0.1, 0.65], abs=0.025)
    asked = values.queries.statements
    assert asked.qualifiers[asked.offsets[:-1] + values.queries.slots - 2].unique(dim=0).tolist() == [[1, -1]]
    assert (asked.counts == 1).float().mean() == pytest.approx(0.3, abs=0.025)


def with_columns(*names):
    """Random facts. The column `kind` follows from the tail. The others are random, and `origin` has few values."""
    rows = []
    for head, tail, *draws in torch.randint(200, (3000, 2 + len(names))).tolist():
        rows.append([f"e{head}", "r", f"e{tail}"])
        for name, draw in zip(names, draws, strict=True):
            value = {"kind": tail % 7, "origin": draw % 5}.get(name, draw)
            rows[-1] += [name, f"{name} {value}"]
    return rows


@pytest.mark.parametrize(
    ("columns", "share", "dropout", "asked"),
    [
        (("origin", "day", "score"), 1, 0.72, 0.24),
        (("kind", "origin", "day"), 2 / 3, 0.27, 0.72),
        (("kind",), 0, None, None),
    ],
)
def test_the_default_drops_qualifiers_as_far_as_they_are_incidental(columns, share, dropout, asked):
    experiment = Experiment(training=with_columns(*columns))
    assert incidental_share(experiment.splits.training.statements) == pytest.approx(share, abs=0.08)
    options = experiment.recipe.model.options
    assert (options.get("qualifier_dropout"), options.get("auxiliary_share")) == pytest.approx(
        (dropout, asked), abs=0.1
    )


def test_training_asks_for_a_share_of_the_qualifier_values(statements):
    every, some = (scorer_of(build("HyTransformer", statements[0], auxiliary_share=x)).examples() for x in (None, 0.25))
    assert some.slots[some.slots <= TAIL].equal(every.slots[every.slots <= TAIL])
    assert (some.slots > TAIL).sum() / (every.slots > TAIL).sum() == pytest.approx(0.25, abs=0.04)
