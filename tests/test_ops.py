"""Every kernel against its torch definition, gradients included."""

import copy

import pytest
import torch
from torch.nn import functional

from pykeen_hyper.ops import dispatch
from pykeen_hyper.ops.adam import adam_step
from pykeen_hyper.ops.attention import attention
from pykeen_hyper.ops.dispatch import torch_only
from pykeen_hyper.ops.distinct import distinct
from pykeen_hyper.ops.dropout import dropout
from pykeen_hyper.ops.losses import binary_loss, softmax_loss
from pykeen_hyper.ops.manhattan import Manhattan
from pykeen_hyper.ops.pairs import pair_dots, pair_sums
from pykeen_hyper.ops.products import linear
from pykeen_hyper.ops.ranges import positions, room_for
from pykeen_hyper.ops.ranks import compare
from pykeen_hyper.ops.rows import add_rows, gather, normalised_rows, sum_as_integers, sum_rows
from pykeen_hyper.ops.selection import Choice, select
from pykeen_hyper.ops.sorting import sort_rows

both_formats = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])


@pytest.fixture(autouse=True)
def several_threads(monkeypatch):
    monkeypatch.setattr(dispatch, "_PARALLEL_FROM", 50)


def outcome(function, inputs):
    inputs = [x.detach().clone().requires_grad_() for x in inputs]
    out = function(*inputs).float()
    weights = torch.randn(out.shape, generator=torch.Generator().manual_seed(0))
    grads = torch.autograd.grad((out * weights).sum(), inputs)
    return [out, *(grad.to_dense().float() for grad in grads)]


def assert_agree(function, *inputs, definition=None):
    """Compare with the float32 torch definition, relative to the size of each result."""
    tolerance = 3e-2 if any(x.dtype == torch.bfloat16 for x in inputs) else 2e-5
    ours = outcome(function, inputs)
    with torch_only():
        theirs = outcome(definition or function, [x.float() for x in inputs])
    for a, b in zip(ours, theirs, strict=True):
        torch.testing.assert_close(a, b, rtol=0, atol=tolerance * float(b.detach().abs().max()))


@both_formats
@pytest.mark.parametrize("rows", [3, 700])
def test_linear(dtype, rows):
    assert_agree(linear, torch.randn(rows, 100).to(dtype), torch.randn(300, 100), torch.randn(300))


@both_formats
@pytest.mark.parametrize("sparse", [False, True])
def test_gather(dtype, sparse):
    ids = torch.randint(9, (6, 5))
    assert_agree(
        lambda table: gather(table, ids, sparse=sparse),
        torch.randn(11, 37).to(dtype),
        definition=lambda table: table[ids],
    )


@both_formats
@pytest.mark.parametrize("ids", [None, torch.tensor([5, 299, 0, 5])])
def test_normalised_rows(dtype, ids):
    norm = torch.nn.LayerNorm(37)
    del norm.weight, norm.bias

    def function(table, weight, bias):
        norm.weight, norm.bias = weight, bias
        return normalised_rows(table, ids, norm, rate=0, dtype=table.dtype)

    assert_agree(function, (torch.randn(300, 37) + 1).to(dtype), torch.randn(37), torch.randn(37))


def test_normalised_rows_use_one_mask_in_both_passes():
    table, norm = torch.randn(300, 37), torch.nn.LayerNorm(37)

    def dropped(table):
        torch.manual_seed(1)
        return normalised_rows(table, None, norm, rate=0.25, dtype=torch.float32)

    kept = dropped(table) != 0
    assert kept.float().mean() == pytest.approx(0.75, abs=0.02)
    assert_agree(dropped, table, definition=lambda table: norm(table) * kept / 0.75)


@both_formats
def test_pair_dots(dtype):
    a_rows, b_rows = torch.randint(7, (40,)), torch.randint(9, (40,))
    assert_agree(
        lambda a, b: pair_dots(a, a_rows, b, b_rows), torch.randn(8, 37).to(dtype), torch.randn(9, 37).to(dtype)
    )


@both_formats
def test_pair_sums(dtype):
    rows, owners = torch.randint(7, (40,)), torch.randint(9, (40,))
    inputs = (torch.randn(8, 37).to(dtype), torch.randn(40))
    assert_agree(lambda table, weights: pair_sums(table, rows, weights, owners, 11), *inputs)


@pytest.mark.parametrize("count", [0, 1, 5000])
def test_distinct_ids_come_as_they_first_appear(count):
    ids = torch.randint(-40, 40, (count,)) << 32 | torch.randint(40, (count,))
    values, positions = distinct(ids)
    assert values.tolist() == list(dict.fromkeys(ids.tolist())) and values[positions].equal(ids)


@both_formats
def test_add_rows(dtype):
    ids = torch.randint(5, (40,))
    sums = functional.one_hot(ids, 6).T.float().matmul
    assert_agree(lambda values: add_rows(values, ids, 6), torch.randn(40, 37).to(dtype), definition=sums)


@pytest.mark.parametrize("scale", [0, 1e-15, 1, 1e30])
def test_a_sum_as_integers_is_accurate_and_the_same_in_any_order(scale):
    values, ids, order = scale * torch.rand(5000, 3), torch.randint(2, (5000,)), torch.randperm(5000)
    sums = sum_as_integers(values, ids, 3)
    torch.testing.assert_close(sums, sum_rows(values.double(), ids, 3).float(), rtol=1e-6, atol=0)
    assert sums.equal(sum_as_integers(values[order], ids[order], 3))
    values[7] = torch.nan
    assert sum_as_integers(values, ids, 3)[ids[7]].isnan().all()


def test_spare_room_is_filled_with_copies_of_real_positions():
    starts, counts = torch.tensor([7, 9, 2]), torch.tensor([2, 0, 1])
    assert [part.tolist() for part in positions(starts, counts)] == [[0, 0, 2], [7, 8, 2], [True] * 3]
    assert [part.tolist() for part in positions(starts, counts, 4)] == [[0, 0, 2, 0], [7, 8, 2, 7], [1, 1, 1, 0]]
    assert [part.tolist() for part in positions(starts, counts * 0, 1)[1:]] == [[0], [False]]
    assert [room_for(count) for count in (0, 7, 9, 1024, 1025)] == [0, 7, 10, 1024, 1280]


@both_formats
@pytest.mark.parametrize("relu", [False, True])
def test_dropout(dtype, relu):
    def dropped(x):
        torch.manual_seed(1)
        return dropout(x, 0.3, relu=relu)

    kept = dropped(torch.ones(2000, 37)) != 0
    assert_agree(dropped, torch.randn(2000, 37).to(dtype), definition=lambda x: (x.relu() if relu else x) * kept / 0.7)
    again = dropout(torch.ones(2000, 37), 0.3) != 0
    for other in (again, kept.roll(1, 0), kept.roll(1, 1)):  # independent of the next call, and of its neighbours
        assert (kept & other).float().mean() == pytest.approx(0.49, abs=0.01)


@both_formats
@pytest.mark.parametrize("only_one", [False, True])
def test_attention(dtype, only_one, monkeypatch):
    lengths = torch.tensor([3, 9, 5, 21])
    askers = torch.ones_like(lengths) if only_one else lengths
    monkeypatch.setattr("pykeen_hyper.ops.attention.dropout", lambda x, _: 1.5 * (torch.arange(x.numel()) % 3 > 0))
    asking, memory = torch.randn(int(askers.sum()) + 2, 2 * 19).to(dtype), torch.randn(40, 4 * 19).to(dtype)
    assert_agree(lambda a, m: attention(a, m, askers, lengths, heads=2, rate=0.3), asking, memory)


@both_formats
def test_softmax_loss(dtype):
    answers, shares = torch.tensor([0, 36, 17, 17]), functional.normalize(torch.rand(37) + 0.1, p=1, dim=0)
    assert_agree(
        lambda scores, surplus: softmax_loss(scores, answers, shares, smoothing=0.3, entities=90, surplus=surplus),
        (3 * torch.randn(4, 37)).to(dtype),
        torch.tensor([-torch.inf, 0.0, 7.0, 100.0]),
    )


def test_softmax_over_all_entities_is_torchs_cross_entropy():
    answers, shares = torch.tensor([0, 36, 17]), torch.full((37,), 1 / 37)
    assert_agree(
        lambda scores: softmax_loss(scores, answers, shares, smoothing=0.2, entities=37),
        5 * torch.randn(3, 37),
        definition=lambda scores: functional.cross_entropy(scores, answers, label_smoothing=0.2),
    )


@both_formats
def test_binary_loss(dtype):
    offsets, columns = torch.tensor([0, 3, 3, 5]), torch.tensor([-4, 0, 36, 5, 37])
    labels = torch.full((3, 37), 0.01)
    labels[[0, 0, 2], [0, 36, 5]] += 0.9
    scores = (4 * torch.randn(3, 37)).to(dtype)

    def ours(scores):
        return binary_loss(scores, offsets, columns, floor=0.01, lift=0.9, scale=1 / 111)

    assert_agree(ours, scores)
    assert_agree(ours, scores, definition=lambda scores: functional.binary_cross_entropy_with_logits(scores, labels))


@both_formats
@pytest.mark.parametrize("root", [False, True])
@pytest.mark.parametrize(("options", "bias_rows"), [(1, 1), (3, 1), (3, 2)])
def test_select(dtype, root, options, bias_rows):
    choice = Choice(torch.tensor([0, 1, 1, 0, 1]), torch.randn(2, options, 37), torch.randn(5, options))
    inputs = (-torch.rand(5, options, 37).to(dtype), -torch.rand(5, options), -torch.rand(bias_rows, 37))
    assert_agree(lambda *inputs: select(*inputs, choice.sources, choice, root=root), *inputs)


@pytest.mark.parametrize(("queries", "candidates"), [(1, 1), (7, 70), (8, 200)])
def test_manhattan(queries, candidates):
    a, b = torch.randn(queries, 13), torch.randn(candidates, 13)
    torch.testing.assert_close(Manhattan(b)(a), -torch.cdist(a, b, p=1))


def test_compare():
    scores, rows = torch.randint(5, (4, 300)).float(), torch.randint(4, (11,))
    scores[0, 7], thresholds = torch.nan, torch.randint(5, (11,)).float()
    with torch_only():
        expected = compare(scores, rows, thresholds)
    assert compare(scores, rows, thresholds).equal(expected)
    assert expected.sum(1).equal(300 - (rows == 0).long())


@pytest.mark.parametrize("kind", [torch.optim.Adam, torch.optim.AdamW])
def test_adam_is_torchs(kind, either_path):
    ours = [torch.randn(9, 37, requires_grad=True), torch.randn(5, requires_grad=True)]
    theirs = copy.deepcopy(ours)
    optimizers = [kind(parameters, lr=0.1, weight_decay=0.2) for parameters in (ours, theirs)]
    for _ in range(4):
        for a, b in zip(ours, theirs, strict=True):
            a.grad = torch.randn_like(a)
            b.grad = a.grad.clone()
        adam_step(optimizers[0])
        optimizers[1].step()
    torch.testing.assert_close(ours, theirs)


def test_sparse_adam_moves_only_the_rows_in_use(either_path):
    table = torch.ones(4, 3, requires_grad=True)
    gather(table, torch.tensor([2, 0, 2]), sparse=True).mul(torch.tensor([[3.0], [1], [-4]])).sum().backward()
    adam_step(torch.optim.Adam([table], lr=0.5))
    torch.testing.assert_close(table.detach()[:, 0], torch.tensor([0.5, 1, 1.5, 1]))


def test_an_error_in_any_thread_reaches_the_caller():
    def failing(start, stop):
        if stop == 100:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        dispatch.launch(failing, 100, size=10**6)


def test_plain_threads_stand_in_where_torch_has_no_openmp(monkeypatch):
    monkeypatch.setattr(dispatch, "_openmp_team", lambda: None)
    a, b = torch.randn(9, 13), torch.randn(300, 13)
    torch.testing.assert_close(Manhattan(b)(a), -torch.cdist(a, b, p=1))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(("count", "values"), [(0, 0), (0, 4), (5, 40), (1001, 7)])
def test_sort_rows_is_stable_on_any_number_of_threads(monkeypatch, threads, count, values):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    ids = torch.randint(max(values, 1), (count,), generator=torch.Generator().manual_seed(0))
    rows = torch.stack([torch.arange(count), ids], dim=1).int()
    offsets = sort_rows(rows.numpy(), 1, values, (out := torch.empty_like(rows)).numpy())
    assert torch.equal(out, rows[ids.argsort(stable=True)])
    assert offsets.tolist() == [0, *ids.bincount(minlength=values).cumsum(0).tolist()]
