"""The numerical core: sums over blocks of rows, which add up across threads, calls and machines.

`blocks` is what one block can compute, and `rows` visits them all. On those stand `moments` (means
and variances), `design` (products with the centred table) and `spectrum` (its decompositions).
"""
