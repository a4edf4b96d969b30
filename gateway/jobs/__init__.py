"""Paid work, followed to its end. A job is a part of the call that bought it, in the journal.

- pricing.py    A call's price and the balance, before it leaves.
- finding.py    Which jobs a call bought.
- following.py  Asks each service how they stand, with reads, on the machine that made the call.
- fetching.py   Downloads a result, within its limits.
- shelf.py      Keeps it, and copies it into the project.
"""
