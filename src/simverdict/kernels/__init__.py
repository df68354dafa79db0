"""The compiled loops of scoring. Import each module where it is needed, since numba takes half a second to start.

numba renews its cache of a function only when that function's own file changes, so these modules share no code.
"""
