from cutline._types import Array

def split(flags: Array, values: Array, on: Array, off: Array) -> None: ...
def areas(pos: Array, neg: Array, start: int, stop: int) -> tuple[float, float]: ...
def merge(
    pos: Array,
    pos_weights: Array | None,
    neg: Array,
    neg_weights: Array | None,
    values: Array,
    tp: Array,
    fp: Array,
) -> int: ...
def keep_corners(values: Array, tp: Array, fp: Array) -> int: ...
