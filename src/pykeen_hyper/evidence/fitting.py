"""Learning rules and combiners from a graph and its validation facts."""

import copy
from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from ..engine.scoring import Ranker
from ..graph.answers import Answers, ExactAnswers, ImpliedAnswers, among
from ..graph.graph import Graph
from ..graph.queries import QUALIFIER, Examples
from ..graph.statements import ROLES_PER_RELATION, Statements
from ..ops import processes
from ..ops.progress import progress_bar
from .combiner import Cases, CaseStore, Combiner
from .evidence import Evidence
from .features import MODEL_WIDTH, Describer, Prior, batch_size_of, columns
from .gaps import fit_gaps
from .popularity import role_fits
from .rules import Rules
from .scores import Scores

#: The most queries that each combiner is fitted on
_GRAPH_CASES, _VALIDATION_CASES = 16_000, 30_000
_FOLDS = 4
#: The share of its facts that a thinned graph keeps
_THINNED = 0.4


def cases_of(describe: Describer, prior: Prior, examples: Examples, others: Answers | None = None) -> Iterator[Cases]:
    """In batches. Answers are looked at only after the shortlists are fixed. ``others`` are true, so do not compete."""
    bar = progress_bar(desc="Gathering evidence", unit="query", total=len(examples), delay=2, leave=False)

    def batch_cases(numbers: Tensor) -> Cases:
        batch = examples[numbers]
        queries, answers = batch.queries, batch.answers
        described = describe(queries, prior)
        lists, (rows, stored) = described.shortlists, described.stored
        is_answer = lists.candidates == answers[:, None]
        if others is not None:
            lists.priors[:, :-1].masked_fill_(among(others.lookup(queries), lists.candidates) & ~is_answer, -torch.inf)
        places = torch.cat([is_answer, ~is_answer.any(1, keepdim=True)], dim=1).byte().argmax(1)
        is_new = torch.ones_like(answers, dtype=torch.bool).index_fill_(0, rows[stored == answers[rows]], False)
        is_new &= lists.priors.gather(1, places[:, None])[:, 0].isfinite()
        bar.update(len(numbers) * processes.count())
        return Cases(lists._replace(features=lists.features.half()), places).take(is_new)

    with bar:
        batches = examples.queries.by_relation().split(batch_size_of(describe.graph))
        yield from processes.shared_map(batch_cases, batches)


def _some(examples: Examples, most: int, generator: torch.Generator) -> Examples:
    return examples[torch.randperm(len(examples), generator=generator)[:most]]


def _cases_for(
    describe: Describer, prior: Prior, examples: Examples, most: int, generator: torch.Generator, *, filtered: bool
) -> Iterator[Cases]:
    """Some of the examples, and a quarter as many that lack qualifiers, since users often leave those out."""
    statements, drawn = examples.statements, _some(examples, most, generator)
    yield from cases_of(describe, prior, drawn, ExactAnswers(examples) if filtered else None)
    drawn = drawn[(drawn.slots < QUALIFIER) & (statements.counts[drawn.rows] > 0)]
    if count := len(drawn) // 4:
        rates = torch.rand(len(statements), generator=generator)[statements.owners]
        fewer = statements.keep_qualifiers(2 * torch.rand(len(rates), generator=generator) < rates)
        others = ImpliedAnswers(statements) if filtered else None
        yield from cases_of(describe, prior, replace(drawn[:count], statements=fewer), others)


def _describer(graph: Graph, statements: Tensor, generator: torch.Generator) -> Describer:
    rules = Rules.mine(graph, statements, generator)
    return Describer(graph, rules, role_fits(graph, statements), qualified=graph.statements.has_qualifiers)


def _folds(graph: Graph, generator: torch.Generator) -> Iterator[Tensor]:
    """Masks of whole families: one of a large graph, or all four of a small one."""
    draws = torch.rand(len(graph), generator=generator)[graph.families]
    wanted = _GRAPH_CASES / len(graph.statements.entities)
    if wanted < 2 / _FOLDS:
        yield draws < min(wanted, 1 / _FOLDS)
    else:
        yield from (fold for i in range(_FOLDS) if (fold := (draws * _FOLDS).long() == i).any())


def _own_cases(describe: Describer, mask: Tensor, most: int, generator: torch.Generator) -> Iterator[Cases]:
    ids = mask.nonzero()[:, 0]
    examples = Examples.every(describe.graph.statements.take(ids), qualifier_copies=1, ids=ids)
    return _cases_for(describe, Prior(describe.popularity), examples, most, generator, filtered=False)


def graph_cases(graph: Graph, generator: torch.Generator) -> tuple[Describer, Cases]:
    """Queries for the graph's own facts, each barred, and described by rules that were not counted on it.

    Some are asked again of a thinned graph, since new entities and other graphs tend to have fewer facts.
    """
    kept = torch.rand(len(graph), generator=generator)[graph.families] < _THINNED
    thinned, folds = replace(graph, statements=graph.statements.take(kept)), list(_folds(graph, generator))
    most, store = _GRAPH_CASES // len(folds), CaseStore(2 * _GRAPH_CASES)
    for fold in folds:
        describe = _describer(graph, ~fold, generator)
        store.add(_own_cases(describe, fold, most, generator))
        if fold[kept].any():
            store.add(_own_cases(describe.applied_to(thinned), fold[kept], round(_THINNED * most), generator))
    if len(folds) > 1 or folds[0].all():
        describe = _describer(graph, torch.ones(len(graph), dtype=torch.bool), generator)
    return describe, store.cases


def _scale(prior: Prior, examples: Examples) -> float:
    """The factor under which the softmax of the model's scores gives the answers the most probability."""
    scores = prior.scores(examples.queries)
    answers, spread = examples.answers.to(scores.device), float(scores.std(1).mean())
    scales = [2 ** (step / 2) / max(spread, 1e-6) for step in range(-4, 8)]
    return min(scales, key=lambda scale: float(torch.nn.functional.cross_entropy(scale * scores, answers)))


def fit_alone(graph: Graph, cases: Cases, generator: torch.Generator) -> Combiner:
    width = len(columns(graph.statements.has_qualifiers)) + 1 + MODEL_WIDTH
    combiner = Combiner(width, ROLES_PER_RELATION * graph.num_relations, generator)
    combiner.first.data[:, -MODEL_WIDTH:] = 0
    return combiner.fit(cases, generator)


def untuned(alone: Combiner) -> Combiner:
    """The model with most of the say and the graph with some, which needs no validation facts."""
    joint = copy.deepcopy(alone)
    joint.trust.data.fill_(0.8)
    joint.last.data *= 0.3
    joint.by_role.data[:, -len(joint.last) - 1 :] *= 0.3
    joint.by_role.data[:, -1] = 0
    return joint


def fit_joint(alone: Combiner, cases: Cases, generator: torch.Generator) -> Combiner:
    return untuned(alone).fit(cases, generator)


@torch.no_grad()
def fit(graph: Graph, model: Prior | None, validation: Statements | None, *, values: bool, seed: int) -> Evidence:
    """``values`` says whether the model predicts qualifier values."""
    generator = torch.Generator().manual_seed(seed)
    describe, cases = graph_cases(graph, generator)
    alone = fit_alone(graph, cases, generator)
    del cases  # which take up to a gigabyte
    evidence = Evidence(describe.rules, describe.fits, describe.qualified, alone, untuned(alone))
    if model is None or model.vectors is None or not validation:
        return evidence
    device = model.vectors.device
    examples, size = Examples.every(validation, qualifier_copies=int(values)), batch_size_of(graph)
    model = replace(model, scale=_scale(model, _some(examples, size, generator)))
    batches = _cases_for(describe, model, examples, _VALIDATION_CASES, generator, filtered=True)
    joint = fit_joint(alone, CaseStore(2 * _VALIDATION_CASES).add(batches).cases, generator)
    gaps = fit_gaps(Ranker(Scores(describe, model, joint), device, size), graph.statements, validation, generator)
    return replace(evidence, joint=joint, scale=model.scale, gaps=gaps)
