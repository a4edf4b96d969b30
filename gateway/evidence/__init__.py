"""What the gateway sees by itself: surveys, pictures, diffs, and what an editor has open."""
