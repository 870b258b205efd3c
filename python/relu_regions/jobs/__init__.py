"""What a long run needs: its size in advance, a progress bar, checkpoints and a cluster.

All of them rest on the core's unit of work: a list of (layer, gate, state) choices, which names a cell of the search.
"""
