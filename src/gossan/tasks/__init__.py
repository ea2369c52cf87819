"""The nodes of the graph in `flows.graph`.

A task is a plain function of the run, the name of its subject, and the records of the tasks before it. It returns a
record of its own. All else passes through files that those records name, so a task can run in any process.
"""
