"""The project's history: what the folder and its scenes were before each change, and going back to that.

What is kept, on this machine:
- folder.py    Which files a look records.
- blobs.py     Bytes, by their digest.
- store.py     Each file's versions, and the points that hold on to them. older_points.py fills it once.

When it is kept:
- keeping.py      A point before each change, what differs after it, and the cap.
- calls.py        For the gateway's own calls; own_tools.py, for a client's.
- checkpoints.py  Which message a change follows; alerts.py, what it should not have removed.

Going back:
- plans.py      What would come back, what would go, and what stands in the way.
- restoring.py  A restore, as one call of the gate's; files.py and blender.py do its work.
"""
