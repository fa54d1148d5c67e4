"""A simulated fleet, for `fleetdiff demo`, the tests and the benchmarks."""
