"""What users see, pinned: the text, JSON and exit status of every command.

After a change that is meant, run `pytest tests/snapshots --snapshot-update` and read the diff of `__snapshots__`.
"""
