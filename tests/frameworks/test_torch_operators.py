"""A seeded sample of PyTorch's own operator tests. opinfo.py runs more of them."""

import opinfo
import pytest

VARIANTS = [{}, {"backward": True}, {"dynamic": True}, {"extremes": True}]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(len(VARIANTS)))
def test_most_pass_and_none_is_wrong(seed):
    outcomes = {
        f"{op.full_name} {dtype}": opinfo.judge(op, dtype, chance, **VARIANTS[seed])
        for op, dtype, chance in opinfo.cases(seed)
        if chance.random() < 0.04
    }
    faults = [
        f"{case}: {why}" for case, (kind, why) in outcomes.items() if kind in ("wrong", "failed")
    ]
    assert not faults, "\n".join(faults)
    assert sum(kind == "passed" for kind, _ in outcomes.values()) > len(outcomes) / 2
