"""The machinery behind the benchmark scripts: peers, timings and the papers' protocols."""
