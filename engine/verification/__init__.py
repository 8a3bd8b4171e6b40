"""The verifier as the loops use it: journalled, with a baseline, waivers, and the tests that passed earlier."""
