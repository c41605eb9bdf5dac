"""The sizes of a Chronos model that is small enough for tests."""

QUANTILES = [0.05, *(level / 10 for level in range(1, 10)), 0.95]
PATCHES = dict.fromkeys(("input_patch_size", "input_patch_stride", "output_patch_size"), 16)
TINY = {"d_model": 32, "d_kv": 8, "d_ff": 32, "num_layers": 2, "num_heads": 4}
FORECASTING = PATCHES | {"context_length": 96, "max_output_patches": 6, "quantiles": QUANTILES}
