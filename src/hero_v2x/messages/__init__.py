"""What agents say to each other: evidence, proposals, messages and their bytes."""
