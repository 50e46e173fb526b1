"""Faults against a cluster that is at work, and a check of every row afterwards.

`cluster` starts the processes, each behind `relay`s. `load` keeps it busy with the pipelines of
`factory`, while `faults` strikes. Then `checker` reads the stores with clients that are not ours.
"""
