"""Proves stacks true: seeded programs with a known call graph, and a judge of their profiles."""
