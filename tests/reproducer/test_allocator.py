import pytest

from ftlog_probe.device.meta.allocator import EMPTY_CACHE, STREAMS, has_expandable_segments, replay
from ftlog_repro.memory.fit import Allocations
from ftlog_repro.memory.lengths import with_lengths

MIB, GIB = 1 << 20, 1 << 30
# Two freed segments each keep one tensor, so neither can be given back for the last request.
PIECES = [4 * GIB, 4 * GIB, -1, -2, 3 * GIB, 3 * GIB, 2 * GIB]


def test_small_tensors_share_a_segment():
    assert replay([512, 512, MIB]).reserved == 2 * MIB
    assert replay([5 * MIB] * 4).reserved == 20 * MIB


def test_freed_neighbours_join_only_within_a_segment():
    assert replay([100 * MIB, -1, 50 * MIB, 50 * MIB, -2, -3, 100 * MIB]).reserved == 100 * MIB
    assert replay([50 * MIB, 50 * MIB, -1, -2, 100 * MIB]).reserved == 200 * MIB


def test_a_stream_has_its_own_pool():
    assert replay([50 * MIB, -1, 50 * MIB + 1]).reserved == 100 * MIB


def test_free_segments_are_given_back_on_a_full_gpu_or_on_request():
    assert replay([50 * MIB, -1, 60 * MIB], capacity=64 * MIB).reserved == 60 * MIB
    assert replay([50 * MIB, -1, EMPTY_CACHE, 60 * MIB]).reserved == 60 * MIB


def test_an_expandable_segment_grows_by_pages():
    assert replay([50 * MIB, 50 * MIB, -1, -2, 110 * MIB], expandable=True).reserved == 120 * MIB


def test_pieces_spoil_a_fit_unless_the_segments_expand():
    capacity = int(9.5 * GIB)
    plain, expandable = Allocations(PIECES), Allocations(PIECES, expandable=True)
    assert (plain.fit(8 * GIB, capacity), expandable.fit(8 * GIB, capacity)) == ("marginal", "fits")
    assert plain.reserved(8 * GIB, capacity) == 10 * GIB


def test_each_batch_that_is_the_longest_so_far_takes_a_segment_of_its_own():
    weights, logits = 50 * MIB, 100 * MIB + STREAMS
    trace, steps = [weights, logits, -2, logits, -3], [1, 3, 5]
    rising, falling = (replay(with_lengths(trace, steps, each)) for each in ([0.4, 0.6, 0.8, 1], [1, 0.8, 0.6, 0.4]))
    assert (rising.reserved, falling.reserved) == ((50 + 40 + 60 + 80 + 100) * MIB, 150 * MIB)


def test_what_a_step_leaves_behind_is_freed_in_the_next():
    gradient = 100 * MIB
    trace = with_lengths([gradient, -1, gradient], [0, 1, 3], [1, 1, 1, 1])
    assert trace == [gradient, -1, gradient, -2, gradient, -3, gradient]


@pytest.mark.parametrize("variable", ["PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF"])
@pytest.mark.parametrize(("value", "is_on"), [("True", True), (" True", True), ("False", False)])
def test_expandable_segments_are_read_from_either_variable(monkeypatch, variable, value, is_on):
    monkeypatch.delenv("PYTORCH_CUDA_ALLOC_CONF", raising=False)
    monkeypatch.setenv(variable, f"max_split_size_mb:64,expandable_segments:{value}")
    assert has_expandable_segments() is is_on
