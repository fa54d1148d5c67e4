"""The deploy gate: checks, preflights, waivers, staged rollouts and baselines. Pure, like the engine."""
